/* Each op's driver, which picks its kernels and launches them on the current device. */
#ifndef MXKIT_CUDA_DRIVERS_CUH
#define MXKIT_CUDA_DRIVERS_CUH

#include "cuda/library.cuh"

mxk_status run_mx_quantize(const mxk_context *context, const mxk_mx_job &job);
mxk_status run_mx_dequantize(const mxk_context *context, const mxk_mx_job &job);
mxk_status run_mx_fake_quantize(const mxk_context *context, const mxk_fake_quantize_job &job);
mxk_status run_mx_dual(const mxk_context *context, const mxk_dual_job &job);
mxk_status run_norm(const mxk_context *context, const mxk_norm_job &job);
mxk_status run_norm_grad(const mxk_context *context, const mxk_norm_grad_job &job);
mxk_status run_swiglu(const mxk_context *context, const mxk_swiglu_job &job);
mxk_status run_swiglu_grad(const mxk_context *context, const mxk_swiglu_grad_job &job);
mxk_status run_copy(const mxk_context *context, const mxk_copy_job &job);
mxk_status run_sum(const mxk_context *context, const mxk_sum_job &job);
mxk_status run_index(const mxk_context *context, const mxk_index_job &job);
mxk_status run_index_grad(const mxk_context *context, const mxk_index_grad_job &job);

/* The scratch of those that take any. */
mxk_status measure_fake_quantize(const mxk_fake_quantize_job &job, int64_t *bytes);
mxk_status measure_norm_grad(const mxk_norm_grad_job &job, int64_t *bytes);
mxk_status measure_swiglu(const mxk_swiglu_job &job, int64_t *bytes);
mxk_status measure_index(const mxk_index_job &job, int64_t *bytes);
mxk_status measure_index_grad(const mxk_index_grad_job &job, int64_t *bytes);

/* Ends an op whose result is fake-quantised: a second pass over y, in place. */
mxk_status fake_quantize_result(const mxk_context *context, mxk_mx_job job, const mxk_tensor *y);

#endif
