# The vector tiers of the target architecture. Only code compiled through mxkit_add_tiers gets
# their flags, so one binary runs on any CPU.
set(MXKIT_TIERS "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(MXKIT_TIERS avx2 avx512 avx512vbmi)
  set(MXKIT_FLAGS_avx2 -mavx2 -mfma -mf16c)
  set(MXKIT_FLAGS_avx512 ${MXKIT_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(MXKIT_FLAGS_avx512vbmi ${MXKIT_FLAGS_avx512} -mavx512vbmi)
  # GCC would zero each view with a string instruction, whose start-up shows in a small call.
  add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-mstringop-strategy=libcall>)
  if(MXKIT_EMULATE)
    set(MXKIT_FLAGS_avx512 ${MXKIT_FLAGS_avx2} -Wno-psabi "-I${PROJECT_SOURCE_DIR}/tests/emulation")
    set(MXKIT_FLAGS_avx512vbmi ${MXKIT_FLAGS_avx512})
  endif()
endif()

# mxkit_add_tiers(NAME SOURCE...) compiles the sources once for each tier, and sets NAME_objects.
function(mxkit_add_tiers name)
  set(objects "")
  foreach(tier IN LISTS MXKIT_TIERS)
    string(TOUPPER ${tier} upper)
    add_library(${name}_${tier} OBJECT ${ARGN})
    target_link_libraries(${name}_${tier} PRIVATE mxkit_internal)
    target_compile_options(${name}_${tier} PRIVATE ${MXKIT_FLAGS_${tier}})
    target_compile_definitions(${name}_${tier} PRIVATE MXK_TIER MXK_TIER_${upper})
    list(APPEND objects $<TARGET_OBJECTS:${name}_${tier}>)
  endforeach()
  set(${name}_objects ${objects} PARENT_SCOPE)
endfunction()
