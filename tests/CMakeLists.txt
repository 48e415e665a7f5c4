find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC
  support/guarded.c support/mx_checks.c support/oracle.c support/random.c support/test.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC mxkit_static PkgConfig::cmocka m)

# mxkit_test(NAME [SOURCE...]) builds and registers test_NAME, by default from test_NAME.c.
function(mxkit_test name)
  if(NOT ARGN)
    set(ARGN test_${name}.c)
  endif()
  add_executable(test_${name} ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

mxkit_test(checkasm checkasm/main.c checkasm/mx.c checkasm/transpose.c)
target_link_libraries(test_checkasm PRIVATE mxkit_internal)
mxkit_test(mx_exhaustive)
mxkit_test(mx_shapes)
