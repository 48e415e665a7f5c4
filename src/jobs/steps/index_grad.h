/* The steps of a put's or a take's backward pass. Where an update's gradient does not depend on the
 * others, that is a take, and a take's is a put. Otherwise the updates share their element's.
 *
 * Before them, arr_grad is out_grad for a put, and zeros for a take. */
#ifndef MXKIT_JOBS_STEPS_INDEX_GRAD_H
#define MXKIT_JOBS_STEPS_INDEX_GRAD_H

#include "core/tensor.h"
#include "jobs/indexing.h"

typedef struct mxk_index_grad_plan {
    /* A gradient for each update. Where the values repeat, these are at the start of the scratch,
     * and are to be summed at the end. */
    mxk_tensor updates_grad;
    int64_t updates_bytes;
    bool shares; /* as in formats/shares.h */
    int step_count;
    mxk_index_job steps[2];
} mxk_index_grad_plan;

/* A view of one element, with that tensor's shape, dtype and device. */
static inline mxk_tensor mxk_filled_like(const mxk_tensor *like, const void *element) {
    mxk_tensor filled = *like;
    filled.data = (void *)element;
    memset(filled.strides, 0, sizeof filled.strides);
    return filled;
}

/* Then values_grad must start as zeros. */
static inline bool mxk_has_spare_values(const mxk_index_grad_job *job) {
    return job->values_grad &&
           mxk_numel(job->values_grad) > mxk_numel(&job->forward.views[MXK_INDICES]);
}

/* A put into `lines`, or else a take from them. */
static inline void mxk_add_index_step(mxk_index_grad_plan *p, const mxk_index_grad_job *job,
                                      bool puts, mxk_reduce reduce, const mxk_tensor *lines,
                                      const mxk_tensor *values) {
    mxk_index_job *step = &p->steps[p->step_count++];
    *step = job->forward;
    step->puts = puts;
    memset(&step->reduction, 0, sizeof step->reduction);
    step->reduction.dtype = lines->dtype;
    step->reduction.reduce = reduce;
    step->reduction.include_self = true;
    step->views[MXK_VALUES] = *values;
    step->arr = NULL;
    step->out = lines;
    mxk_shape_lines(lines, step);
}

static inline void mxk_place_updates_grad(mxk_index_grad_plan *p, const mxk_index_grad_job *job,
                                          uint8_t *scratch) {
    const mxk_tensor *updates = &job->forward.views[MXK_INDICES], *values = job->values_grad;
    p->updates_grad = mxk_contiguous(values->data, values->dtype, updates->rank, updates->shape);
    p->updates_grad.device = values->device;
    if (mxk_has_spare_values(job)) {
        memcpy(p->updates_grad.strides, values->strides, sizeof values->strides);
    } else if (mxk_numel(values) < mxk_numel(updates)) {
        p->updates_grad.data = scratch;
        p->updates_bytes = mxk_round_up((int64_t)mxk_nbytes(&p->updates_grad), MXK_CACHE_LINE);
    }
}

/* `zero` is 8 bytes of zeros on the job's device. */
static inline void mxk_plan_index_grad(mxk_index_grad_plan *p, const mxk_index_grad_job *job,
                                       const void *zero, uint8_t *scratch) {
    const mxk_reduction *how = &job->forward.reduction;
    p->updates_bytes = p->step_count = 0;
    p->shares = false;
    if (mxk_numel(&job->forward.views[MXK_INDICES]) == 0 || mxk_numel(job->arr) == 0) return;
    if (!job->forward.puts) {
        mxk_add_index_step(p, job, true, MXK_REDUCE_ADD, job->arr_grad, job->out_grad);
        return;
    }
    if (job->values_grad) mxk_place_updates_grad(p, job, scratch);
    const bool assigns = how->reduce == MXK_REDUCE_ASSIGN;
    p->shares =
        assigns ? job->values_grad && !job->quirks.every_update : how->reduce != MXK_REDUCE_ADD;
    if (p->shares) return;
    if (job->values_grad)
        mxk_add_index_step(p, job, false, MXK_REDUCE_ASSIGN, job->out_grad, &p->updates_grad);
    if (job->arr_grad && (assigns || !how->include_self)) {
        const mxk_tensor zeros = mxk_filled_like(&job->forward.views[MXK_VALUES], zero);
        mxk_add_index_step(p, job, true, MXK_REDUCE_ASSIGN, job->arr_grad, &zeros);
    }
}

#endif
