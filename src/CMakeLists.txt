set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# For code of this project that reaches below the public headers.
add_library(mxkit_internal INTERFACE)
target_include_directories(mxkit_internal INTERFACE . ../include)

add_library(mxkit_portable OBJECT
  builtins.c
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
  cpu/byte_tables.c
  cpu/copy.c
  cpu/cpu.c
  cpu/gather.c
  cpu/grid.c
  cpu/index_check.c
  cpu/index_plan.c
  cpu/index_prefetch.c
  cpu/index_walk.c
  cpu/indexing.c
  cpu/lattice.c
  cpu/microkernels.c
  cpu/mx_dequantize.c
  cpu/mx_feed.c
  cpu/mx_quantize.c
  cpu/mx_scales.c
  cpu/mx_search.c
  cpu/mx_tiles.c
  cpu/norm.c
  cpu/norm_batch.c
  cpu/norm_stats.c
  cpu/scalar/accumulate.c
  cpu/scalar/indexing.c
  cpu/scalar/install.c
  cpu/scalar/mx.c
  cpu/scalar/norm.c
  cpu/tally.c
  dialects/arguments.c
  dialects/call.c
  dialects/cann.c
  dialects/catalog.c
  dialects/common.c
  dialects/mapping.c
  dialects/native.c
  dialects/onnx.c
  dialects/paddle.c
  dialects/plan.c
  dialects/torch.c
  ops/broadcast.c
  ops/index_shapes.c
  ops/indexing.c
  ops/launch.c
  ops/mx.c
  ops/mx_job.c
  ops/mx_params.c
  ops/norm.c
  ops/norm_params.c)
target_link_libraries(mxkit_portable PRIVATE mxkit_internal)

mxkit_add_tiers(mxkit_simd
  cpu/simd/accumulate.c
  cpu/simd/dequantize.c
  cpu/simd/indices.c
  cpu/simd/install.c
  cpu/simd/norm_scale.c
  cpu/simd/norm_settle.c
  cpu/simd/norm_sum.c
  cpu/simd/quantize.c
  cpu/simd/quantize_bytes.c
  cpu/simd/rows.c
  cpu/simd/search.c
  cpu/simd/transpose.c)

set(dependencies m Threads::Threads ${CMAKE_DL_LIBS})
if(OpenMP_C_FOUND)
  target_link_libraries(mxkit_portable PRIVATE OpenMP::OpenMP_C)
  list(APPEND dependencies OpenMP::OpenMP_C)
endif()

add_library(mxkit SHARED $<TARGET_OBJECTS:mxkit_portable> ${mxkit_simd_objects})
add_library(mxkit_static STATIC $<TARGET_OBJECTS:mxkit_portable> ${mxkit_simd_objects})
# Raise this whenever a public struct or function changes. `make test-abi` fails until then.
set_target_properties(mxkit PROPERTIES SOVERSION 0)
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
  dialects/aclnn/dynamic_mx_quant.c
  dialects/aclnn/errors.c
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
