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
  ../convert/io/file_version.c ../convert/io/files.c ../convert/io/json_text.c ../convert/io/output_file.c ../convert/io/readers.c messages.c ../convert/containers/safetensors/read.c
  ../convert/containers/safetensors/write.c)
target_include_directories(mxkit_files PUBLIC . ../convert)
target_link_libraries(mxkit_files PUBLIC mxkit_static json_c m Threads::Threads PRIVATE mxkit_internal)

mxkit_add_tiers(mxkit_squares ../convert/model/squares.c)
foreach(tier IN LISTS MXKIT_TIERS)
  target_include_directories(mxkit_squares_${tier} PRIVATE ../convert)
endforeach()
add_executable(mxkit_command
  ../convert/compare.c ../convert/model/config.c ../convert/plan/conversion.c ../convert/run/worker_pool.c ../convert/plan/dequantize.c ../convert/run/destination.c ../convert/run/encoding.c ../convert/model/error_sum.c
  ../convert/containers/compressed_tensors/expert_format.c ../convert/plan/expert_split.c ../convert/model/experts.c ../convert/model/families.c ../convert/plan/fused_sets.c help.c ../convert/plan/ignore_rules.c info.c
  ../convert/inspect.c ../convert/io/json_file.c ../convert/model/layouts.c ../convert/containers/compressed_tensors/loading.c main.c ../convert/model/model.c options.c ../convert/run/output_folder.c ../convert/run/pieces.c
  progress.c ../convert/containers/compressed_tensors/quantization_config.c ../convert/containers/compressed_tensors/quantize.c ../convert/model/rules.c ../convert/plan/selection.c ../convert/run/shard.c ../convert/model/side_files.c
  ../convert/containers/compressed_tensors/source_settings.c ../convert/containers/compressed_tensors/source_tensors.c ../convert/model/squares.c ../convert/run/staging.c ../convert/run/resume_records.c summary.c ../convert/model/weights.c
  ${mxkit_squares_objects})
set_target_properties(mxkit_command PROPERTIES OUTPUT_NAME mxkit)
target_link_libraries(mxkit_command PRIVATE mxkit_files mxkit_internal m)

if(MXKIT_EXTRAS)
  add_executable(mxkit-sample sample.c)
  target_link_libraries(mxkit-sample PRIVATE mxkit_files mxkit_internal m)
endif()
