#include "cpu/index_sort.h"

/* The steps that reach target t are steps[begins[t]] up to steps[begins[t + 1]]. */
typedef struct sorted {
    int64_t *begins, *steps;
} sorted;

static sorted sorted_in(const mxk_index_plan *plan, void *scratch) {
    return (sorted){scratch, (int64_t *)scratch + plan->job->length + 1};
}

static int64_t target_of(const mxk_index_job *job, mxk_dtype dtype, int64_t offset) {
    const uint8_t *indices = job->views[MXK_INDICES].data;
    const int64_t index = mxk_load_integer(dtype, indices + offset * mxk_number_bytes(dtype));
    return index < 0 ? index + job->length : index;
}

MXK_INLINE void sort_by(mxk_dtype dtype, const mxk_index_plan *plan, sorted lists) {
    const mxk_index_job job = *plan->job;
    const int64_t count = mxk_grid_size(&plan->grid, 0);
    const int64_t stride = plan->grid.dims[MXK_INDICES].stride[0];
    memset(lists.begins, 0, (size_t)(job.length + 1) * sizeof *lists.begins);
    for (int64_t step = 0; step < count; step++) lists.begins[target_of(&job, dtype, step * stride)]++;
    for (int64_t t = 0; t < job.length; t++) lists.begins[t + 1] += lists.begins[t];
    for (int64_t step = count - 1; step >= 0; step--)
        lists.steps[--lists.begins[target_of(&job, dtype, step * stride)]] = step;
}

void mxk_index_sort(const mxk_index_plan *plan, uint8_t *scratch) {
    if (plan->index_size == 8)
        sort_by(MXK_I64, plan, sorted_in(plan, scratch));
    else
        sort_by(MXK_I32, plan, sorted_in(plan, scratch));
}

/* Tasks get about as many updates each, however those are spread. */
static int64_t first_target(const mxk_index_plan *plan, const int64_t *begins, int task) {
    const int64_t length = plan->job->length;
    const int64_t share = mxk_div_up(begins[length], plan->tasks);
    int64_t low = 0, high = length;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (begins[middle] < task * share)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct batch {
    int64_t targets[MXK_BOX_UPDATES], sources[MXK_BOX_UPDATES];
    /* The targets that are complete once these rows are in, and their counts. */
    int64_t finished[MXK_BOX_UPDATES], divisors[MXK_BOX_UPDATES];
    int64_t count, finished_count;
} batch;

static void flush(const mxk_index_plan *plan, batch *pending) {
    const mxk_index_job *job = plan->job;
    const mxk_row_moves rows = {
        .target = job->views[MXK_LINES].data,
        .source = job->views[MXK_VALUES].data,
        .target_offsets = pending->targets,
        .source_offsets = pending->sources,
        .count = pending->count,
        .width = plan->width,
        .size = plan->size,
        .repeats = plan->repeats,
    };
    plan->kernels->move_rows(&job->reduction, &rows);
    if (job->reduction.reduce == MXK_REDUCE_MEAN)
        plan->kernels->divide(job->reduction.dtype, rows.target, pending->finished,
                              pending->divisors, pending->finished_count, plan->width);
    pending->count = pending->finished_count = 0;
}

void mxk_index_put_sorted(const mxk_index_plan *plan, int task, uint8_t *scratch) {
    const mxk_index_job *job = plan->job;
    const sorted lists = sorted_in(plan, scratch);
    const int64_t stride = plan->grid.dims[MXK_VALUES].stride[0];
    const int64_t last = first_target(plan, lists.begins, task + 1);
    const bool only_last = job->reduction.reduce == MXK_REDUCE_ASSIGN;
    batch pending;
    pending.count = pending.finished_count = 0;
    for (int64_t t = first_target(plan, lists.begins, task); t < last; t++) {
        const int64_t begin = lists.begins[t], end = lists.begins[t + 1];
        if (begin == end) continue;
        for (int64_t at = only_last ? end - 1 : begin; at < end; at++) {
            if (pending.count == MXK_BOX_UPDATES) flush(plan, &pending);
            pending.targets[pending.count] = t * job->pitch;
            pending.sources[pending.count++] = lists.steps[at] * stride;
        }
        pending.finished[pending.finished_count] = t * job->pitch;
        pending.divisors[pending.finished_count++] = end - begin + job->include_self;
    }
    flush(plan, &pending);
}
