find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# For tests/abi, which reads the types.
target_compile_options(mxkit_portable PRIVATE -g)
target_compile_options(mxkit_aclnn PRIVATE -g)

add_library(test_support STATIC
  support/guarded.c support/index_checks.c support/index_oracle.c support/mx_checks.c
  support/norm_checks.c support/norm_oracle.c support/oracle.c support/random.c
  support/schedulers.c support/test.c support/views.c support/ways.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC mxkit_static PkgConfig::cmocka m Threads::Threads
  PRIVATE mxkit_internal)

add_library(emulated_cpu OBJECT emulation/cpu.c)
target_link_libraries(emulated_cpu PRIVATE mxkit_internal)
if(MXKIT_EMULATE)
  target_sources(test_support INTERFACE $<TARGET_OBJECTS:emulated_cpu>)
  target_link_options(test_support INTERFACE LINKER:--wrap=mxk_cpu_isa,--wrap=mxk_cpu_has_dot_products)
endif()

# mxkit_test(NAME [SOURCE...]) builds and registers test_NAME, by default from the test_NAME.c in any folder.
function(mxkit_test name)
  if(NOT ARGN)
    file(GLOB_RECURSE ARGN test_${name}.c)
  endif()
  add_executable(test_${name} ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(test_${name} PRIVATE test_support)
  # The random calls must fit the stack that docs/guarantees.md promises, which threads inherit.
  set(launcher "")
  if(name MATCHES "_shapes|index_threads" AND CMAKE_BUILD_TYPE STREQUAL Release)
    set(launcher sh -c "ulimit -s 128 && exec \"$0\"")
  endif()
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

mxkit_test(checkasm cpu/gptq.c cpu/indexing.c cpu/main.c cpu/matmul.c cpu/mx.c cpu/norm.c
  cpu/norm_grad.c cpu/swiglu.c cpu/transpose.c)
mxkit_test(core)
target_link_libraries(test_checkasm PRIVATE mxkit_internal)
target_link_libraries(test_core PRIVATE mxkit_internal)

mxkit_test(index_errors)
mxkit_test(index_grad_shapes)
target_link_libraries(test_index_grad_shapes PRIVATE mxkit_internal)
mxkit_test(index_large)
target_link_libraries(test_index_large PRIVATE mxkit_internal)
mxkit_test(index_literals)
mxkit_test(index_shapes)
mxkit_test(index_threads)
mxkit_test(matmul_errors)
mxkit_test(matmul_shapes)
mxkit_test(mx_dual_shapes)
mxkit_test(mx_errors)
mxkit_test(mx_exhaustive)
mxkit_test(mx_large)
mxkit_test(mx_literals)
mxkit_test(mx_shapes)
mxkit_test(mx_tensor)
mxkit_test(mx_training_shapes)
target_link_libraries(test_mx_training_shapes PRIVATE mxkit_internal)
mxkit_test(gptq_shapes)
mxkit_test(norm_errors)
mxkit_test(norm_grad)
mxkit_test(norm_large)
mxkit_test(norm_literals)
mxkit_test(norm_shapes)
mxkit_test(swiglu_shapes)

mxkit_test(many_elements)

# The longest start first, so that none is left to run alone at the end.
set_tests_properties(norm_shapes PROPERTIES COST 2)
set_tests_properties(index_shapes many_elements mx_large mx_shapes PROPERTIES COST 1)

mxkit_test(allocation core/test_allocation.c $<TARGET_OBJECTS:mxkit_aclnn>)
target_include_directories(test_allocation PRIVATE ../include/mxkit-aclnn ../src)
target_link_options(test_allocation PRIVATE LINKER:--wrap=malloc,--wrap=free)

mxkit_test(calls)
mxkit_test(listing)
mxkit_test(plans)
target_link_options(test_plans PRIVATE LINKER:--wrap=malloc)
mxkit_test(aclnn)
target_link_libraries(test_aclnn PRIVATE mxkit_aclnn)
add_test(NAME aclnn_platform COMMAND test_aclnn an_unusable_platform)
set_tests_properties(aclnn_platform PROPERTIES ENVIRONMENT MXKIT_ISA=ascend)

mxkit_test(plugins)
target_compile_definitions(test_plugins PRIVATE PLUGIN_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test_plugins mxkit) # a library that is no plug-in
foreach(kind FIRST SECOND OLD BROKEN UNWILLING SILENT)
  add_library(plugin_${kind} MODULE support/plugin.c)
  set_target_properties(plugin_${kind} PROPERTIES PREFIX "")
  target_compile_definitions(plugin_${kind} PRIVATE KIND=${kind})
  target_link_libraries(plugin_${kind} PRIVATE mxkit::plugin)
  add_dependencies(test_plugins plugin_${kind})
endforeach()

add_library(test_vectors STATIC support/vectors.c)
target_link_libraries(test_vectors PUBLIC test_support mxkit_files)
target_compile_definitions(test_vectors PRIVATE SKIP_STATUS=77)
foreach(name mx_vectors aclnn_vectors)
  mxkit_test(${name})
  target_link_libraries(test_${name} PRIVATE test_vectors)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
target_link_libraries(test_aclnn_vectors PRIVATE mxkit_aclnn)

add_library(cli_harness STATIC cli/harness.c)
target_link_libraries(cli_harness PUBLIC test_support json_c)
target_compile_definitions(cli_harness PRIVATE
  COMMAND_DIR="$<TARGET_FILE_DIR:mxkit_command>" TEST_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(cli_harness mxkit_command)
foreach(name conversion refusals)
  mxkit_test(cli_${name} cli/${name}.c)
  target_link_libraries(test_cli_${name} PRIVATE cli_harness)
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(file_calls MODULE support/file_calls.c)
  set_target_properties(file_calls PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
endif()

add_test(NAME install COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/install.sh"
         "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}" "${CMAKE_C_COMPILER}")
if(MXKIT_TIERS MATCHES avx2 AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_test(NAME tiers COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/tiers.sh" "${PROJECT_BINARY_DIR}")
endif()
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
endif()
