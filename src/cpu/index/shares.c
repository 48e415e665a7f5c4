/* A line's updates are walked up to three times, while the line stays in cache: to start a tally
 * for each element that they reach, to add to it, and to hand out the gradient by it. So the time
 * follows the updates and not arr, and no temporary has the size of either. Where the last
 * dimension runs across the lines, a strip of them goes together. The arithmetic is in f64.
 *
 * Where whole rows are put, as in an embedding's update, a step's lanes all have one index. The
 * steps are then taken a row of arr at a time, so that one row of tallies, in L1, serves them all.
 *
 * schedule.h says what lanes and steps are. */
#include "cpu/index/shares.h"

#include "core/dims.h"
#include "core/parallel.h"
#include "cpu/index/extremes.h"

enum { INDICES, VALUES, UPDATES_GRAD, ARR, OUT_GRAD, ARR_GRAD, VIEWS };

enum {
    STRIP_BYTES = 512 * 1024, /* of tallies, unless the least strip has more */
    MOST_STRIP_BYTES = 8 * 1024 * 1024,
    LEAST_LANES = 16,
    MOST_LANES = MXK_MOST_EXTREMES,
    GRAIN_UPDATES = 8 * 1024,
};

/* As formats/shares.h has them. */
typedef struct tallies {
    double *values;
    int64_t *counts;
} tallies;

typedef struct schedule {
    const mxk_index_grad_job *job;
    uint8_t *data[VIEWS];   /* NULL for a gradient that is not wanted */
    int64_t pitches[VIEWS]; /* along the axis, for the last three */
    mxk_dims lanes[VIEWS], steps[VIEWS];
    int64_t length, step_count;
    int64_t width, strips_across, strips; /* a strip is `width` lanes of the first dimension */
    bool by_rows;
    int64_t tasks, task_bytes;
    uint8_t *scratch;
} schedule;

/* Updates that are evenly spaced in every view: the steps of one lane, or the lanes of one step. */
typedef struct run {
    int64_t count, step;
    uint8_t *data[VIEWS];
    int64_t strides[VIEWS];
} run;

typedef enum pass { START, TALLY, HAND_OUT } pass;

MXK_INLINE int64_t load_index(bool is_wide, const uint8_t *indices, int64_t at, int64_t length) {
    const int64_t index = is_wide ? mxk_load_integer(MXK_I64, indices + 8 * at)
                                  : mxk_load_integer(MXK_I32, indices + 4 * at);
    return index < 0 ? index + length : index;
}

/* The run is a copy, so that no store can change it. `reduce` is never amin. */
MXK_INLINE void walk_run(mxk_dtype dtype, mxk_reduce reduce, bool by_rows, pass what,
                         const schedule *s, const run r, const tallies t) {
    const mxk_reduction how = s->job->forward.reduction;
    const mxk_gradient_quirks quirks = s->job->quirks;
    const bool is_wide = s->job->forward.views[MXK_INDICES].dtype == MXK_I64;
    const bool reads = reduce == MXK_REDUCE_MUL || reduce == MXK_REDUCE_AMAX;
    const double sign = how.reduce == MXK_REDUCE_AMIN ? -1 : 1;
    const int64_t length = s->length, width = s->width, across = width > 1;
    const int64_t pitches[VIEWS] = {
        [ARR] = s->pitches[ARR], s->pitches[OUT_GRAD], s->pitches[ARR_GRAD]};
    const int64_t row = load_index(is_wide, r.data[INDICES], 0, length);
#define AT(view) r.data[view], (i * r.strides[view] + index * pitches[view])
    for (int64_t i = 0; i < r.count; i++) {
        const int64_t index =
            by_rows ? row : load_index(is_wide, r.data[INDICES], i * r.strides[INDICES], length);
        const int64_t slot = by_rows ? i : index * width + i * across;
        const int64_t number = by_rows ? r.step : r.step + i * !across;
        double *value = &t.values[reads ? slot : 0];
        int64_t *count = &t.counts[slot];
        const double self = reads && what != TALLY ? sign * mxk_load_real(dtype, AT(ARR)) : 0;
        const double update = reads && what != START ? sign * mxk_load_real(dtype, AT(VALUES)) : 0;
        if (what == START) {
            mxk_start_tally(reduce, how.include_self, self, value, count);
        } else if (what == TALLY && reduce == MXK_REDUCE_ASSIGN) {
            *count = number; /* so the last update's stays */
        } else if (what == TALLY) {
            mxk_tally(reduce, how.propagate_nan, update, value, count);
        } else {
            const double gradient = mxk_load_real(dtype, AT(OUT_GRAD));
#define SHARE_OF(term) \
    mxk_share_of(reduce, quirks, how.include_self, gradient, term, self, reads ? *value : 0, *count)
            const bool assigns = reduce == MXK_REDUCE_ASSIGN;
            const double of_update =
                assigns ? mxk_either(*count == number, gradient, 0) : SHARE_OF(update);
            const double of_self = assigns || !how.include_self ? 0 : SHARE_OF(self);
#undef SHARE_OF
            if (r.data[UPDATES_GRAD]) mxk_store_real(dtype, AT(UPDATES_GRAD), of_update);
            if (r.data[ARR_GRAD]) mxk_store_real(dtype, AT(ARR_GRAD), of_self);
        }
    }
#undef AT
}

static int element_bytes(const schedule *s, int view) {
    return mxk_number_bytes(view == INDICES ? s->job->forward.views[MXK_INDICES].dtype
                                            : s->job->arr->dtype);
}

/* `first` is the strip's first run. Only the views of the updates move from step to step. */
static uint8_t *at_step(const schedule *s, const run *first, int view, int64_t step) {
    return first->data[view] + mxk_dims_offset(&s->steps[view], step) * element_bytes(s, view);
}

static run run_at(const schedule *s, const run *first, int64_t step) {
    run r = *first;
    r.step = step;
    for (int view = 0; view < ARR; view++)
        if (r.data[view]) r.data[view] = at_step(s, first, view, step);
    return r;
}

MXK_INLINE void walk_strip(mxk_dtype dtype, mxk_reduce reduce, pass what, const schedule *s,
                           const run *first, tallies t) {
    const int64_t run_steps = s->width > 1 ? 1 : first->count;
    for (int64_t step = 0; step < s->step_count; step += run_steps)
        walk_run(dtype, reduce, false, what, s, run_at(s, first, step), t);
}

static int64_t row_of_step(const schedule *s, const run *first, int64_t step) {
    return load_index(element_bytes(s, INDICES) == 8, first->data[INDICES],
                      mxk_dims_offset(&s->steps[INDICES], step), s->length);
}

/* For each row of arr that is reached, a list of its steps, in order. */
typedef struct chains {
    int64_t *heads, *next;
} chains;

enum { CHAIN_END = -1 };

static chains chain_steps(const schedule *s, const run *first, int64_t *scratch) {
    const chains c = {scratch, scratch + s->length};
    for (int64_t step = 0; step < s->step_count; step++)
        c.heads[row_of_step(s, first, step)] = CHAIN_END;
    for (int64_t step = s->step_count; step-- > 0;) {
        int64_t *head = &c.heads[row_of_step(s, first, step)];
        c.next[step] = *head;
        *head = step;
    }
    return c;
}

static bool suits_extremes(const schedule *s, const run *first) {
    bool is_dense = true;
    for (int view = VALUES; view < VIEWS; view++)
        is_dense &= !first->data[view] || first->strides[view] == 1;
    return is_dense && s->job->arr->dtype != MXK_F64 && s->step_count < INT32_MAX;
}

/* One chain of an extreme. Returns false, with nothing written, if it has a NaN. */
static bool share_extreme_row(const schedule *s, const run *first, chains c, int64_t head) {
    const mxk_reduction *how = &s->job->forward.reduction;
    const int64_t row = row_of_step(s, first, head), size = element_bytes(s, ARR);
    const uint8_t *self = first->data[ARR] + row * s->pitches[ARR] * size;
    mxk_extremes extremes;
    mxk_start_extremes(&extremes, s->job->arr->dtype, how->reduce, first->count);
    bool is_plain = !how->include_self || mxk_tally_extremes(&extremes, self);
    for (int64_t step = head; step != CHAIN_END; step = c.next[step])
        is_plain &= mxk_tally_extremes(&extremes, at_step(s, first, VALUES, step));
    if (!is_plain) return false;

    mxk_divide_among_ties(&extremes, first->data[OUT_GRAD] + row * s->pitches[OUT_GRAD] * size,
                          s->job->quirks.counts_self && !how->include_self ? self : NULL);
    for (int64_t step = head; first->data[UPDATES_GRAD] && step != CHAIN_END; step = c.next[step])
        mxk_hand_out_to_ties(&extremes, at_step(s, first, VALUES, step),
                             at_step(s, first, UPDATES_GRAD, step));
    if (!first->data[ARR_GRAD]) return true;
    uint8_t *self_grad = first->data[ARR_GRAD] + row * s->pitches[ARR_GRAD] * size;
    if (how->include_self)
        mxk_hand_out_to_ties(&extremes, self, self_grad);
    else
        memset(self_grad, 0, (size_t)(first->count * size));
    return true;
}

MXK_INLINE void share_by_rows(mxk_dtype dtype, mxk_reduce reduce, const schedule *s,
                              const run *first, int64_t *scratch) {
    double values[MOST_LANES];
    int64_t counts[MOST_LANES];
    const tallies t = {values, counts};
    const chains c = chain_steps(s, first, scratch);
    const bool takes_vectors = reduce == MXK_REDUCE_AMAX && suits_extremes(s, first);
    for (int64_t head = 0; head < s->step_count; head++) {
        if (c.heads[row_of_step(s, first, head)] != head) continue;
        if (takes_vectors && share_extreme_row(s, first, c, head)) continue;
        const run lead = run_at(s, first, head);
        walk_run(dtype, reduce, true, START, s, lead, t);
        for (int64_t step = head; step != CHAIN_END; step = c.next[step])
            walk_run(dtype, reduce, true, TALLY, s, run_at(s, first, step), t);
        walk_run(dtype, reduce, true, HAND_OUT, s, lead, t);
        /* arr has its gradient now, and the terms of a mean all get the same. */
        for (int64_t step = c.next[head]; lead.data[UPDATES_GRAD] && step != CHAIN_END;
             step = c.next[step]) {
            run r = run_at(s, first, step);
            r.data[ARR_GRAD] = NULL;
            if (reduce == MXK_REDUCE_MEAN && r.strides[UPDATES_GRAD] == 1)
                memcpy(r.data[UPDATES_GRAD], lead.data[UPDATES_GRAD],
                       (size_t)(r.count * mxk_number_bytes(dtype)));
            else
                walk_run(dtype, reduce, true, HAND_OUT, s, r, t);
        }
    }
}

MXK_INLINE void share_as(mxk_dtype dtype, mxk_reduce reduce, const schedule *s, const run *first,
                         int64_t *scratch) {
    if (s->by_rows) {
        share_by_rows(dtype, reduce, s, first, scratch);
        return;
    }
    const tallies t = {(double *)(scratch + s->length * s->width), scratch};
    if (reduce != MXK_REDUCE_ASSIGN) walk_strip(dtype, reduce, START, s, first, t);
    walk_strip(dtype, reduce, TALLY, s, first, t);
    walk_strip(dtype, reduce, HAND_OUT, s, first, t);
}

#define SHARE_FOR(name, reduce)                                                            \
    static MXK_NOINLINE void name(const schedule *s, const run *first, int64_t *scratch) { \
        MXK_WITH_REAL(s->job->arr->dtype, share_as, reduce, s, first, scratch);            \
    }
SHARE_FOR(share_assignments, MXK_REDUCE_ASSIGN)
SHARE_FOR(share_means, MXK_REDUCE_MEAN)
SHARE_FOR(share_products, MXK_REDUCE_MUL)
SHARE_FOR(share_extremes, MXK_REDUCE_AMAX)

static run first_run(const schedule *s, int64_t strip) {
    const int64_t size = s->lanes->size[0], within = strip % s->strips_across * s->width;
    const int64_t lane = strip / s->strips_across * size + within;
    run r = {.count = s->width > 1 ? mxk_min(s->width, size - within) : s->steps->size[0]};
    for (int view = 0; view < VIEWS; view++) {
        r.strides[view] = (s->width > 1 ? s->lanes : s->steps)[view].stride[0];
        if (s->data[view])
            r.data[view] =
                s->data[view] + mxk_dims_offset(&s->lanes[view], lane) * element_bytes(s, view);
    }
    return r;
}

static void run_tasks(void *argument, int64_t begin, int64_t end) {
    const schedule *s = argument;
    const mxk_reduce reduce = s->job->forward.reduction.reduce;
    int64_t *scratch = (int64_t *)(s->scratch + begin * s->task_bytes);
    const int64_t each = mxk_div_up(s->strips, s->tasks);
    for (int64_t strip = begin * each; strip < mxk_min(end * each, s->strips); strip++) {
        const run first = first_run(s, strip);
        (reduce == MXK_REDUCE_ASSIGN ? share_assignments
         : reduce == MXK_REDUCE_MEAN ? share_means
         : reduce == MXK_REDUCE_MUL  ? share_products
                                     : share_extremes)(s, &first, scratch);
    }
}

/* Returns whether the last dimension with several updates runs across the lines. */
static bool find_dimensions(schedule *s, const mxk_tensor *views) {
    int lanes[MXK_MAX_RANK], steps[MXK_MAX_RANK], lane_rank = 0, step_rank = 0;
    bool across = false;
    s->step_count = 1;
    for (int d = views->rank; d-- > 0;) {
        if (views->shape[d] == 1) continue;
        if (d == s->job->forward.axis || s->job->arr->shape[d] == 1) {
            steps[step_rank++] = d;
            s->step_count *= views->shape[d];
        } else {
            lanes[lane_rank++] = d;
            across |= step_rank == 0;
        }
    }
    mxk_dims_merge(s->lanes, views, VIEWS, lanes, lane_rank);
    mxk_dims_merge(s->steps, views, VIEWS, steps, step_rank);
    return across;
}

/* How far dimensions merge depends on the strides, so the scratch is sized without that. */
static int64_t widest_strip(const mxk_index_grad_job *job) {
    const int64_t lane_bytes = job->arr->shape[job->forward.axis] * 16;
    const int64_t fitting = mxk_min(mxk_max(STRIP_BYTES / lane_bytes, LEAST_LANES), MOST_LANES);
    const int64_t lanes = mxk_numel(job->arr) / job->arr->shape[job->forward.axis];
    return mxk_min(mxk_min(fitting, lanes), mxk_max(MOST_STRIP_BYTES / lane_bytes, 1));
}

static int64_t most_tasks(const mxk_context *context, const mxk_index_grad_job *job) {
    const int64_t lanes = mxk_numel(job->arr) / job->arr->shape[job->forward.axis];
    const int64_t grains = mxk_div_up(mxk_numel(&job->forward.views[MXK_INDICES]), GRAIN_UPDATES);
    return mxk_min(context->threads, mxk_min(lanes, grains));
}

static int64_t task_bytes(const mxk_index_grad_job *job) {
    return mxk_round_up(widest_strip(job) * job->arr->shape[job->forward.axis] * 16,
                        MXK_CACHE_LINE);
}

int64_t mxk_shares_bytes(const mxk_context *context, const mxk_index_grad_job *job) {
    return most_tasks(context, job) * task_bytes(job);
}

void mxk_share_gradients(const mxk_context *context, const mxk_index_grad_job *job,
                         const mxk_tensor *updates_grad, uint8_t *scratch) {
    schedule s = {.job = job,
                  .length = job->arr->shape[job->forward.axis],
                  .tasks = most_tasks(context, job),
                  .task_bytes = task_bytes(job),
                  .scratch = scratch};
    mxk_index_job forward = job->forward;
    const mxk_tensor *const given[VIEWS] = {&forward.views[MXK_INDICES],
                                            &forward.views[MXK_VALUES],
                                            updates_grad,
                                            job->arr,
                                            job->out_grad,
                                            job->arr_grad};
    mxk_tensor views[VIEWS];
    for (int view = 0; view < VIEWS; view++) {
        views[view] = given[view] ? *given[view] : views[INDICES];
        if (!given[view]) continue;
        s.data[view] = given[view]->data;
        if (view < ARR) continue;
        mxk_shape_lines(given[view], &forward);
        views[view] = forward.views[MXK_LINES];
        s.pitches[view] = forward.pitch;
    }
    const bool across = find_dimensions(&s, views);
    const int64_t size = s.lanes->size[0],
                  share = mxk_round_up(mxk_div_up(size, s.tasks), LEAST_LANES);
    /* If the chains outgrow the scratch, arr is so short that the tallies stay in cache anyway. */
    s.by_rows = across && s.lanes[INDICES].stride[0] == 0 && size >= LEAST_LANES &&
                (s.length + s.step_count) * 8 <= s.task_bytes;
    s.width = across ? mxk_min(s.by_rows ? MOST_LANES : widest_strip(job), share) : 1;
    s.strips_across = mxk_div_up(size, s.width);
    s.strips = mxk_numel(views) / s.step_count / size * s.strips_across;
    mxk_parallel_for(context, s.tasks, 1, run_tasks, &s);
}
