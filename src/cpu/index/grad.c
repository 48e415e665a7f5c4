/* The driver of the backward passes, which runs their plan on the forward schedules. */
#include "core/scratch.h"
#include "core/status.h"
#include "core/tensor.h"
#include "cpu/cpu.h"
#include "cpu/index/check.h"
#include "cpu/index/index.h"
#include "cpu/index/shares.h"
#include "jobs/broadcast.h"
#include "jobs/steps/index_grad.h"

static const double zero;

static void clear(const mxk_context *context, const mxk_tensor *tensor) {
    const mxk_tensor zeros = mxk_filled_like(tensor, &zero);
    mxk_cpu_copy(context, &(mxk_copy_job){&zeros, tensor});
}

static int64_t scratch_bytes(const mxk_context *context, const mxk_index_grad_job *job) {
    mxk_index_grad_plan p;
    mxk_plan_index_grad(&p, job, &zero, NULL);
    int64_t most = p.shares ? mxk_shares_bytes(context, job) : 0;
    for (int i = 0; i < p.step_count; i++)
        most = mxk_max(most, mxk_index_step_bytes(context, &p.steps[i]));
    return p.updates_bytes + most;
}

static void run(const mxk_context *context, const mxk_index_grad_job *job, bool wraps,
                uint8_t *scratch) {
    mxk_index_grad_plan p;
    mxk_plan_index_grad(&p, job, &zero, scratch);
    if (!job->forward.puts)
        clear(context, job->arr_grad);
    else if (job->arr_grad)
        mxk_cpu_copy(context, &(mxk_copy_job){job->out_grad, job->arr_grad});
    if (mxk_has_spare_values(job)) clear(context, job->values_grad);

    if (p.updates_bytes) scratch += p.updates_bytes;
    if (p.shares)
        mxk_share_gradients(context, job, job->values_grad ? &p.updates_grad : NULL, scratch);
    for (int i = 0; i < p.step_count; i++) mxk_run_index_step(context, &p.steps[i], wraps, scratch);
    if (p.updates_bytes) mxk_cpu_sum(context, &(mxk_sum_job){&p.updates_grad, job->values_grad});
}

static mxk_status check_indices(const mxk_context *context, const mxk_index_grad_job *job,
                                bool *wraps) {
    mxk_index_job forward = job->forward;
    mxk_shape_lines(job->arr, &forward);
    return mxk_numel(forward.views) > 0 ? mxk_check_indices(context, &forward, wraps) : MXK_OK;
}

mxk_status mxk_cpu_index_grad(const mxk_context *context, const void *job) {
    mxk_scratch scratch;
    bool wraps = false;
    MXK_TRY(check_indices(context, job, &wraps));
    MXK_TRY(mxk_scratch_acquire(context, scratch_bytes(context, job), &scratch));
    run(context, job, wraps, scratch.data);
    mxk_scratch_release(&scratch);
    return MXK_OK;
}

size_t mxk_cpu_index_grad_scratch(const mxk_context *context, const void *job) {
    return mxk_scratch_need(scratch_bytes(context, job));
}
