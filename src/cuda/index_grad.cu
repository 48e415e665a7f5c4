/* The driver of the backward passes of puts and takes, which runs their plan on the forward
 * kernels. */
#include <algorithm>

#include "cuda/drivers.cuh"
#include "cuda/indexing.cuh"

namespace {

/* After the header, scratch has the plan's gradients, and then room for one step at a time. */
struct schedule : mxk_index_grad_plan {
    int64_t room_at;
};

schedule schedule_of(const mxk_index_grad_job &job, uint8_t *scratch) {
    schedule s{};
    mxk_plan_index_grad(&s, &job, scratch ? scratch + ZERO_AT : nullptr,
                        scratch ? scratch + INDEX_HEADER : nullptr);
    s.room_at = INDEX_HEADER + mxk_round_up(s.updates_bytes, SCRATCH_ALIGNMENT);
    /* A plan assigns nothing but zeros, so only its sums have an order. */
    for (int i = 0; i < s.step_count; i++)
        s.steps[i].ordered = s.steps[i].reduction.reduce == MXK_REDUCE_ADD;
    return s;
}

bool has_updates(const mxk_index_grad_job &job) {
    return mxk_numel(&job.forward.views[MXK_INDICES]) > 0;
}

mxk_status start_gradients(const mxk_context *context, const mxk_index_grad_job &job) {
    if (mxk_has_spare_values(&job)) MXK_TRY(zero(context, *job.values_grad));
    if (!job.forward.puts) return zero(context, *job.arr_grad);
    return job.arr_grad ? run_copy(context, {job.out_grad, job.arr_grad}) : MXK_OK;
}

mxk_status run_with(const mxk_context *context, mxk_index_grad_job job, uint8_t *scratch,
                    int64_t bytes) {
    if (job.forward.puts) MXK_TRY(bring_values(context, job.forward, scratch));
    mxk_index_job forward = job.forward;
    mxk_shape_lines(job.arr, &forward);
    MXK_TRY(check_indices(context, forward, scratch));
    MXK_TRY(start_gradients(context, job));
    MXK_TRY(zero(context, mxk_vector(scratch + ZERO_AT, MXK_F64, 1)));

    const schedule s = schedule_of(job, scratch);
    uint8_t *room = scratch + s.room_at;
    if (s.shares)
        MXK_TRY(share_gradients(context, job, job.values_grad ? &s.updates_grad : nullptr, room,
                                bytes - s.room_at));
    for (int i = 0; i < s.step_count; i++)
        MXK_TRY(run_step(context, s.steps[i], room, bytes - s.room_at));
    return s.updates_bytes ? run_sum(context, {&s.updates_grad, job.values_grad}) : MXK_OK;
}

} // namespace

mxk_status measure_index_grad(const mxk_index_grad_job &job, int64_t *bytes) {
    *bytes = 0;
    if (!has_updates(job)) return MXK_OK;
    const schedule s = schedule_of(job, nullptr);
    if (s.shares) MXK_TRY(measure_shares(job, bytes));
    for (int i = 0; i < s.step_count; i++) {
        int64_t own;
        MXK_TRY(measure_step(s.steps[i], &own));
        *bytes = std::max(*bytes, own);
    }
    *bytes += s.room_at;
    return MXK_OK;
}

mxk_status run_index_grad(const mxk_context *context, const mxk_index_grad_job &job) {
    const mxk_tensor *views = job.forward.views;
    MXK_TRY(require_aligned(
        {job.arr, &views[MXK_INDICES], job.out_grad, job.arr_grad, job.values_grad}));
    if (!has_updates(job)) return start_gradients(context, job);
    int64_t bytes;
    MXK_TRY(refuse_capture(context, "indices"));
    MXK_TRY(measure_index_grad(job, &bytes));
    return with_scratch(context, bytes,
                        [&](uint8_t *scratch) { return run_with(context, job, scratch, bytes); });
}
