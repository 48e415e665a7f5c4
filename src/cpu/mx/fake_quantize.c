/* The CPU driver of mxk_mx_fake_quantize: the other two, with the codes in scratch between them. */
#include "core/scratch.h"
#include "core/status.h"
#include "cpu/cpu.h"
#include "jobs/mx.h"

static int64_t scales_at(const mxk_fake_quantize_job *job) {
    return mxk_round_up((int64_t)mxk_nbytes(&job->codes), MXK_CACHE_LINE);
}

static int64_t scratch_bytes(const mxk_fake_quantize_job *job) {
    return scales_at(job) + (int64_t)mxk_nbytes(&job->scales);
}

static mxk_status round_trip(const mxk_context *context, const mxk_fake_quantize_job *job,
                             uint8_t *scratch) {
    mxk_tensor codes = job->codes, scales = job->scales;
    codes.data = scratch;
    scales.data = scratch ? scratch + scales_at(job) : NULL;
    float global;
    mxk_mx_job step = job->quantize;
    step.target = &codes;
    step.scales = &scales;
    step.global_scale_out = job->has_global_scale ? &global : NULL;
    MXK_TRY(mxk_cpu_mx_quantize(context, &step));

    step.source = &codes;
    step.target = job->out;
    step.global_scale = step.global_scale_out;
    step.global_scale_out = NULL;
    return mxk_cpu_mx_dequantize(context, &step);
}

mxk_status mxk_cpu_mx_fake_quantize(const mxk_context *context, const void *job) {
    mxk_scratch scratch;
    MXK_TRY(mxk_scratch_acquire(context, scratch_bytes(job), &scratch));
    const mxk_status status = round_trip(context, job, scratch.data);
    mxk_scratch_release(&scratch);
    return status;
}

size_t mxk_cpu_mx_fake_quantize_scratch(const mxk_context *context, const void *job) {
    (void)context;
    return mxk_scratch_need(scratch_bytes(job));
}
