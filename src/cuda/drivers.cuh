/* Each op's driver, which picks its kernels and launches them on the current device. */
#ifndef MXKIT_CUDA_DRIVERS_CUH
#define MXKIT_CUDA_DRIVERS_CUH

#include "cuda/library.cuh"

mxk_status run_mx_quantize(const mxk_context *context, const mxk_mx_job &job);
mxk_status run_mx_dequantize(const mxk_context *context, const mxk_mx_job &job);
mxk_status run_mx_fake_quantize(const mxk_context *context, const mxk_fake_quantize_job &job);
int64_t fake_quantize_scratch_bytes(const mxk_fake_quantize_job &job);
mxk_status run_norm(const mxk_context *context, const mxk_norm_job &job);
mxk_status run_copy(const mxk_context *context, const mxk_copy_job &job);
mxk_status run_index(const mxk_context *context, const mxk_index_job &job);
mxk_status measure_index_scratch(const mxk_index_job &job, int64_t *bytes);

#endif
