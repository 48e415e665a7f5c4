find_package(PkgConfig REQUIRED)
pkg_check_modules(json_c REQUIRED IMPORTED_TARGET GLOBAL json-c>=0.15)

# The tests and the sample generator read and write checkpoints too.
add_library(mxkit_files STATIC output_file.c report.c safetensors_read.c safetensors_write.c)
target_include_directories(mxkit_files PUBLIC .)
target_link_libraries(mxkit_files PUBLIC mxkit_static PkgConfig::json_c Threads::Threads)

add_executable(mxkit_command
  conversion.c dequantize.c error_sum.c info.c layouts.c main.c options.c quantize.c selection.c)
set_target_properties(mxkit_command PROPERTIES OUTPUT_NAME mxkit)
target_link_libraries(mxkit_command PRIVATE mxkit_files mxkit_internal m)

if(MXKIT_EXTRAS)
  add_executable(mxkit-sample sample.c)
  target_link_libraries(mxkit-sample PRIVATE mxkit_files mxkit_internal m)
endif()
