/* The driver of MX quantisation, real and fake, and the kernel for blocks along the last axis. */
#include "cuda/mx_quantize.cuh"

#include "cuda/drivers.cuh"

namespace {

constexpr int RUNS = 4;

template <mxk_dtype T, format F> __global__ void quantize_along(ARGUMENTS(quantize_arguments) a) {
    const held_runs<T, RUNS> held(a);
    const mxk_mx_codec codec = codec_for<F>(a.mx);
    UNROLLED
    for (int i = 0, step = 0; i < RUNS; i++, step += RUN_STEP)
        quantize_packs(a.mx, codec, ~0U, held.first + step, held.at[i], step >= held.left);
}

mxk_status launch_along(const mxk_context *context, const quantize_arguments &a) {
    return with_float(a.mx.codec.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_format(a.mx.codec, [&](auto own) {
            return launch(context, quantize_along<T, own()>, threads_for(a.count / RUN, RUNS), a);
        });
    });
}

} // namespace

quantize_arguments arguments_of(const mxk_mx_job &job) {
    return {blocks_of(job, job.target),
            view_of(job.source, job.axis),
            mxk_numel(job.source),
            mxk_is_contiguous(job.source),
            job.hadamard,
            job.hadamard_signs,
            job.seed};
}

mxk_status launch_quantiser(const mxk_context *context, const mxk_mx_job &job) {
    const quantize_arguments a = arguments_of(job);
    if (is_ordinary(job) && is_plain(a.x) && quantizes_packs(a.mx, RUN_PACKS, WARP))
        return launch_along(context, a);
    if (suits_down_kernel(job, a)) return launch_down(context, a);
    return (suits_training_kernels(job, a) ? launch_for_training : launch_any_quantiser)(context,
                                                                                         job, a);
}

mxk_status run_mx_quantize(const mxk_context *context, const mxk_mx_job &job) {
    MXK_TRY(require_aligned({job.source, job.target}));
    MXK_TRY(begin_quantising(context, job));
    MXK_TRY(find_global_scale(context, job));
    return mxk_numel(job.source) ? launch_quantiser(context, job) : MXK_OK;
}

mxk_status fake_quantize_result(const mxk_context *context, mxk_mx_job job, const mxk_tensor *y) {
    job.source = job.target = y;
    return run_mx_quantize(context, job);
}

/* Scratch holds a global scale that has to be found. */
mxk_status measure_fake_quantize(const mxk_fake_quantize_job &job, int64_t *bytes) {
    *bytes = job.has_global_scale && !job.quantize.global_scale ? sizeof(float) : 0;
    return MXK_OK;
}

mxk_status run_mx_fake_quantize(const mxk_context *context, const mxk_fake_quantize_job &job) {
    int64_t bytes;
    MXK_TRY(measure_fake_quantize(job, &bytes));
    return with_scratch(context, bytes, [&](uint8_t *scratch) {
        mxk_mx_job own = job.quantize;
        own.global_scale_out = scratch;
        return run_mx_quantize(context, own);
    });
}
