# A wheel takes the static library, so that it needs no json-c where it is installed.
set(json_c_names json-c)
if(SKBUILD)
  list(PREPEND json_c_names libjson-c.a)
endif()
find_path(JSON_C_INCLUDE_DIR json_object.h PATH_SUFFIXES json-c)
find_library(JSON_C_LIBRARY NAMES ${json_c_names})
if(NOT JSON_C_INCLUDE_DIR OR NOT JSON_C_LIBRARY)
  message(FATAL_ERROR "json-c is missing. Install libjson-c-dev (Fedora: json-c-devel), or leave "
                      "out the mxkit command with CMAKE_ARGS=-DMXKIT_CLI=OFF.")
endif()
add_library(json_c UNKNOWN IMPORTED GLOBAL)
set_target_properties(json_c PROPERTIES
  IMPORTED_LOCATION "${JSON_C_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${JSON_C_INCLUDE_DIR}")

# The tests and the sample generator read and write checkpoints too.
add_library(mxkit_files STATIC
  file_version.c files.c json_text.c output_file.c readers.c report.c safetensors_read.c
  safetensors_write.c)
target_include_directories(mxkit_files PUBLIC .)
target_link_libraries(mxkit_files PUBLIC mxkit_static json_c m Threads::Threads PRIVATE mxkit_internal)

mxkit_add_tiers(mxkit_squares squares.c)
add_executable(mxkit_command
  compare.c config.c conversion.c worker_pool.c dequantize.c destination.c encoding.c error_sum.c
  expert_format.c expert_split.c experts.c families.c fused_sets.c help.c ignore_rules.c info.c
  inspect.c json_file.c layouts.c loading.c main.c model.c options.c output_folder.c pieces.c
  progress.c quantization_config.c quantize.c rules.c selection.c shard.c side_files.c
  source_settings.c source_tensors.c squares.c staging.c resume_records.c summary.c weights.c
  ${mxkit_squares_objects})
set_target_properties(mxkit_command PROPERTIES OUTPUT_NAME mxkit)
target_link_libraries(mxkit_command PRIVATE mxkit_files mxkit_internal m)

if(MXKIT_EXTRAS)
  add_executable(mxkit-sample sample.c)
  target_link_libraries(mxkit-sample PRIVATE mxkit_files mxkit_internal m)
endif()
