set(kernels
  copy.cu index_shares.cu indexing.cu mx_blocks.cu mx_dequantize.cu mx_down.cu mx_global_scale.cu
  mx_quantize.cu mx_training.cu norm.cu norm_grad.cu norm_usual.cu put_atomic.cu put_ordered.cu sum.cu
  swiglu.cu swiglu_grad.cu)
add_library(mxkit_cuda MODULE ${kernels} index_grad.cu module.cu mx_any.cu mx_dual.cu norm_any.cu
  runtime.cu sort.cu walk.cu)
target_link_libraries(mxkit_cuda PRIVATE mxkit_cuda_views)
target_link_options(mxkit_cuda PRIVATE LINKER:--exclude-libs,ALL)
# A fused multiply-add would change the bytes.
target_compile_options(mxkit_cuda PRIVATE --fmad=false -Xcompiler=-ffp-contract=off)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -Xptxas=--warn-on-spills)
set_target_properties(mxkit_cuda PROPERTIES
  OUTPUT_NAME mxkit-cuda PREFIX "" EXPORT_NAME cuda CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
