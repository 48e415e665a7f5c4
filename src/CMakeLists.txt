set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# For code of this project that reaches below the public headers.
add_library(mxkit_internal INTERFACE)
target_include_directories(mxkit_internal INTERFACE . ../include)

add_library(mxkit_portable OBJECT
  builtins.c
  call/arguments.c
  call/call.c
  call/catalog.c
  call/common.c
  call/mapping.c
  call/native.c
  call/plan.c
  core/broadcast.c
  core/check.c
  core/context.c
  core/dims.c
  core/fpenv.c
  core/index_error.c
  core/machine.c
  core/operands.c
  core/parallel.c
  core/platform.c
  core/plugin.c
  core/registry.c
  core/scratch.c
  core/status.c
  core/tensor.c
  core/version.c
  cpu/copy/area.c
  cpu/copy/copy.c
  cpu/copy/grid.c
  cpu/copy/strided_2d.c
  cpu/copy/sum.c
  cpu/cpu.c
  cpu/gptq/gptq.c
  cpu/gptq/scalar.c
  cpu/index/check.c
  cpu/index/direct.c
  cpu/index/extremes.c
  cpu/index/grad.c
  cpu/index/hit_counts.c
  cpu/index/index.c
  cpu/index/schedule.c
  cpu/index/prefetch.c
  cpu/index/scalar.c
  cpu/index/scalar_accumulate.c
  cpu/index/shares.c
  cpu/index/walk.c
  cpu/matmul/accuracy.c
  cpu/matmul/matmul.c
  cpu/matmul/matrix.c
  cpu/matmul/pack.c
  cpu/matmul/scalar.c
  cpu/matmul/tile.c
  cpu/microkernels.c
  cpu/mx/byte_tables.c
  cpu/mx/dequantize.c
  cpu/mx/dual.c
  cpu/mx/prepare.c
  cpu/mx/quantize.c
  cpu/mx/quantize_stream.c
  cpu/mx/round_trip.c
  cpu/mx/scalar.c
  cpu/mx/scales.c
  cpu/mx/search.c
  cpu/mx/span.c
  cpu/mx/tiles.c
  cpu/mx/two_level.c
  cpu/norm/batch.c
  cpu/norm/f32_sum.c
  cpu/norm/norm.c
  cpu/norm/scalar.c
  cpu/norm/stats.c
  cpu/norm_grad/norm_grad.c
  cpu/norm_grad/scalar.c
  cpu/scalar.c
  cpu/swiglu/scalar.c
  cpu/swiglu/swiglu.c
  dialects/cann/common.c
  dialects/cann/decode.c
  dialects/cann/fused.c
  dialects/cann/quantize.c
  dialects/onnx.c
  dialects/paddle.c
  dialects/torch.c
  ops/broadcast/broadcast.c
  ops/broadcast/grad.c
  ops/index/grad.c
  ops/index/index.c
  ops/index/shapes.c
  ops/launch.c
  ops/matmul/matmul.c
  ops/matmul/operands.c
  ops/matmul/pack.c
  ops/mx/dual.c
  ops/mx/dual_job.c
  ops/mx/fake_quantize.c
  ops/mx/formats.c
  ops/mx/gptq.c
  ops/mx/job.c
  ops/mx/mx.c
  ops/mx/mx_tensor.c
  ops/mx/params.c
  ops/mx/result.c
  ops/mx/scale_rules.c
  ops/mx/two_level.c
  ops/norm/grad.c
  ops/norm/norm.c
  ops/norm/params.c
  ops/swiglu/swiglu.c)
target_link_libraries(mxkit_portable PRIVATE mxkit_internal)

mxkit_add_tiers(mxkit_simd
  cpu/copy/simd/transpose.c
  cpu/gptq/simd/block.c
  cpu/index/simd/accumulate.c
  cpu/index/simd/indices.c
  cpu/index/simd/rows.c
  cpu/matmul/simd/floats.c
  cpu/matmul/simd/integers.c
  cpu/matmul/simd/panels.c
  cpu/mx/simd/dequantize.c
  cpu/mx/simd/prepare.c
  cpu/mx/simd/quantize.c
  cpu/mx/simd/quantize_bytes.c
  cpu/mx/simd/quantize_words.c
  cpu/mx/simd/search.c
  cpu/norm/simd/scale.c
  cpu/norm/simd/stats.c
  cpu/norm/simd/sum.c
  cpu/norm_grad/simd/rows.c
  cpu/swiglu/simd/gate.c
  cpu/tier.c)
# These loops interleave independent chains on purpose, and GCC would put each back together.
set_source_files_properties(cpu/norm/simd/scale.c cpu/norm/simd/sum.c PROPERTIES
  COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-tree-ter>)
mxkit_add_dot_products(mxkit_simd cpu/matmul/simd/integers.c)

set(dependencies m Threads::Threads ${CMAKE_DL_LIBS})
if(OpenMP_C_FOUND)
  target_link_libraries(mxkit_portable PRIVATE OpenMP::OpenMP_C)
  list(APPEND dependencies OpenMP::OpenMP_C)
endif()

add_library(mxkit SHARED $<TARGET_OBJECTS:mxkit_portable> ${mxkit_simd_objects})
add_library(mxkit_static STATIC $<TARGET_OBJECTS:mxkit_portable> ${mxkit_simd_objects})
# Raise this whenever a public struct or function changes. `make test-abi` fails until then.
set_target_properties(mxkit PROPERTIES SOVERSION 1)
set_target_properties(mxkit_static PROPERTIES OUTPUT_NAME mxkit)
foreach(library mxkit mxkit_static)
  add_library(mxkit::${library} ALIAS ${library})
  target_link_libraries(${library} PRIVATE ${dependencies})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# CANN's names are a library of their own, so that they meet a real CANN's only if asked to.
add_library(mxkit_aclnn SHARED
  dialects/aclnn/errors.c
  dialects/aclnn/executor.c
  dialects/aclnn/operators.c
  dialects/aclnn/runtime.c
  dialects/aclnn/tensor.c)
add_library(mxkit::aclnn ALIAS mxkit_aclnn)
set_target_properties(mxkit_aclnn PROPERTIES
  OUTPUT_NAME mxkit-aclnn EXPORT_NAME aclnn VERSION ${PROJECT_VERSION} SOVERSION 0
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
target_link_libraries(mxkit_aclnn PRIVATE mxkit $<BUILD_INTERFACE:mxkit_internal>)
# Clients write both "aclnnop/name.h" and "name.h".
foreach(folder mxkit-aclnn mxkit-aclnn/aclnnop)
  target_include_directories(mxkit_aclnn PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/${folder}>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/${folder}>)
endforeach()

# Headers alone: a plug-in links nothing.
add_library(mxkit_plugin INTERFACE)
add_library(mxkit::plugin ALIAS mxkit_plugin)
set_target_properties(mxkit_plugin PROPERTIES EXPORT_NAME plugin)
target_include_directories(mxkit_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/mxkit-plugin>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# So the CUDA module has a private copy of what it needs.
add_library(mxkit_cuda_views STATIC EXCLUDE_FROM_ALL core/dims.c core/index_error.c core/tensor.c)
target_link_libraries(mxkit_cuda_views PUBLIC mxkit_internal)
if(MXKIT_HAS_CUDA)
  add_subdirectory(cuda)
endif()
