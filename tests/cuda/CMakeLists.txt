# The CUDA module's tests and benchmark, on the host under MXKIT_CUDA_EMULATE and on a GPU under MXKIT_GPU_CHECK.
find_package(CUDAToolkit REQUIRED)

set(cases mx_literals mx_shapes mx_exhaustive mx_errors norm_literals norm_shapes norm_errors
          index_literals index_shapes index_errors)

# These tests need no package, so they have their own build of the support, on a stand-in for cmocka.
file(GLOB support CONFIGURE_DEPENDS ../support/*.c)
list(FILTER support EXCLUDE REGEX "/(plugin|vectors).c$")
add_library(bare_support STATIC ${support})
target_include_directories(bare_support PUBLIC .. bare)
target_link_libraries(bare_support PUBLIC mxkit_static m Threads::Threads)

# with_module(TARGET MODULE LIBRARY...)
function(with_module target module)
  target_compile_definitions(${target} PRIVATE MODULE="$<TARGET_FILE:${module}>")
  target_link_libraries(${target} PRIVATE ${ARGN})
  add_dependencies(${target} ${module})
endfunction()

# add_cuda_tests(KIND MODULE RUNTIME PREFIX CASE...) runs the programs PREFIX + CASE through a relay.
function(add_cuda_tests kind module runtime prefix)
  add_library(relay_${kind} MODULE relay.c)
  with_module(relay_${kind} ${module} ${runtime} mxkit_cuda_views ${CMAKE_DL_LIBS})
  target_link_options(relay_${kind} PRIVATE LINKER:--exclude-libs,ALL)
  add_executable(${kind}_module test_module.c)
  with_module(${kind}_module ${module} ${runtime} bare_support)
  add_test(NAME ${kind}_module COMMAND ${kind}_module)
  add_executable(${kind}_bench ../../bench/cuda/main.c ../../bench/timing.c)
  with_module(${kind}_bench ${module} ${runtime} mxkit_static mxkit_internal m)
  foreach(case IN LISTS ARGN)
    add_test(NAME ${kind}_${case} COMMAND ${prefix}${case})
    set_tests_properties(${kind}_${case} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
      ENVIRONMENT "MXKIT_ISA=scalar;MXKIT_TEST_PLUGIN=$<TARGET_FILE:relay_${kind}>")
  endforeach()
endfunction()

if(MXKIT_GPU_CHECK)
  foreach(case IN LISTS cases)
    add_executable(bare_${case} ../test_${case}.c)
    target_link_libraries(bare_${case} PRIVATE bare_support)
  endforeach()
  add_cuda_tests(gpu mxkit_cuda CUDA::cudart_static bare_ ${cases})
  add_executable(test_no_device test_no_device.c)
  with_module(test_no_device mxkit_cuda bare_support)
  add_test(NAME cuda_no_device COMMAND test_no_device)
endif()

if(MXKIT_CUDA_EMULATE)
  set(CMAKE_CXX_STANDARD 17)
  find_package(Boost REQUIRED COMPONENTS context)
  add_library(cuda_emulator SHARED emulation/runtime.cpp emulation/threads.cpp)
  target_include_directories(cuda_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(cuda_emulator PRIVATE Boost::context)

  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/cuda/*.cu")
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  add_library(mxkit_cuda_emulated MODULE ${sources})
  target_include_directories(mxkit_cuda_emulated PRIVATE emulation)
  target_compile_options(mxkit_cuda_emulated PRIVATE
    -xc++ -includethreads.h -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_libraries(mxkit_cuda_emulated PRIVATE cuda_emulator mxkit_cuda_views)
  target_link_options(mxkit_cuda_emulated PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(mxkit_cuda_emulated PROPERTIES CXX_VISIBILITY_PRESET hidden)

  add_cuda_tests(cuda mxkit_cuda_emulated cuda_emulator test_ ${cases} mx_vectors)
  target_compile_definitions(cuda_module PRIVATE EMULATED)
  add_test(NAME cuda_bench COMMAND cuda_bench 2 32)
  add_executable(test_codecs test_codecs.cpp)
  target_include_directories(test_codecs SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(test_codecs PRIVATE mxkit_internal)
  add_test(NAME cuda_codecs COMMAND test_codecs)
endif()
