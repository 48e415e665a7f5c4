add_executable(mxkit_command
  compare.c conversion.c help.c info.c inspect.c main.c messages.c options.c progress.c reports.c
  summary.c)
set_target_properties(mxkit_command PROPERTIES OUTPUT_NAME mxkit)
target_link_libraries(mxkit_command PRIVATE mxkit_convert)

if(MXKIT_EXTRAS)
  add_executable(mxkit-sample sample.c)
  target_link_libraries(mxkit-sample PRIVATE mxkit_files mxkit_internal m)
endif()
