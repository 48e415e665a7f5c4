# The kernel tests, on a stand-in for cmocka, for a machine or a target that has no packages.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF) # or the linter would see each source twice
file(GLOB support CONFIGURE_DEPENDS ../support/*.c)
list(FILTER support EXCLUDE REGEX "/(file_calls|plugin|vectors).c$")
add_library(bare_support STATIC EXCLUDE_FROM_ALL ${support})
target_include_directories(bare_support PUBLIC .. .)
target_link_libraries(bare_support PUBLIC mxkit_static m Threads::Threads PRIVATE mxkit_internal)

foreach(case IN LISTS MXKIT_KERNEL_TESTS MXKIT_TRAINING_TESTS ITEMS core matmul_shapes)
  file(GLOB_RECURSE source ../test_${case}.c)
  add_executable(bare_${case} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bare_${case} PRIVATE bare_support mxkit_internal)
endforeach()
file(GLOB checks CONFIGURE_DEPENDS ../cpu/*.c)
add_executable(bare_checkasm EXCLUDE_FROM_ALL ${checks})
target_link_libraries(bare_checkasm PRIVATE bare_support mxkit_internal)

if(MXKIT_BARE_TESTS)
  foreach(case IN LISTS MXKIT_KERNEL_TESTS ITEMS core matmul_shapes checkasm)
    set_target_properties(bare_${case} PROPERTIES EXCLUDE_FROM_ALL OFF)
    if(NOT case STREQUAL norm_shapes)
      add_test(NAME bare_${case} COMMAND bare_${case})
    endif()
  endforeach()
  # The toolchain's own core has no dot products, and this one has.
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE cortex-a53 cortex-a76 OUTPUT_VARIABLE newer)
    add_test(NAME bare_dots COMMAND ${newer} $<TARGET_FILE:bare_checkasm> multiply_integers)
  endif()
  # Under qemu this takes longer than all the others, so it starts first, in halves.
  foreach(half any_rms_norm any_layer_norm)
    add_test(NAME bare_${half} COMMAND bare_norm_shapes ${half})
    set_tests_properties(bare_${half} PROPERTIES COST 1)
  endforeach()
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_executable(mxkit-digest ../digest.c)
target_link_libraries(mxkit-digest PRIVATE mxkit_static)
