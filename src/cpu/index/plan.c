#include "cpu/index/plan.h"

#include <stdlib.h>

#include "core/machine.h"
#include "core/tensor.h"

enum {
    LEAST_ROW_BYTES = 32,   /* shorter rows go faster as single elements */
    LEAST_BAND_BYTES = 256, /* when rows are split only for the sake of threads */
    MOST_BAND_BYTES = 16384,
    DEALT_LOTS = 16, /* for each thread, so that a few busy rows do not all fall to one */
    STAGE_BYTES = 512 * 1024,
    MOST_STAGE_BYTES = 8 * 1024 * 1024,
    NEAR_CACHE_BYTES = 1024 * 1024,
    GRAIN_ELEMENTS = 16 * 1024,
    GRAIN_ROW_BYTES = 256 * 1024,
};

static int64_t line_stride(const mxk_index_plan *plan, int d) {
    return plan->grid.dims[MXK_LINES].stride[d];
}

static void find_steps(mxk_index_plan *plan) {
    plan->steps = 0;
    for (int d = 0; d < mxk_grid_rank(&plan->grid); d++)
        if (line_stride(plan, d) == 0) plan->steps |= 1U << d;
}

/* The dimension along which the operands move least goes innermost. */
static void order_dimensions(mxk_index_plan *plan) {
    const mxk_index_job *job = plan->job;
    const mxk_tensor *views = job->views;
    int64_t distance[MXK_MAX_RANK] = {0};
    unsigned ordered = 0;
    for (int d = 0; d < views->rank; d++) {
        if (views->shape[d] == 1) continue;
        const int64_t in_lines = d == job->axis ? job->pitch : views[MXK_LINES].strides[d];
        distance[d] = (llabs(in_lines) + llabs(views[MXK_VALUES].strides[d])) * plan->size +
                      llabs(views[MXK_INDICES].strides[d]) * plan->index_size;
        if (job->puts && views[MXK_LINES].strides[d] == 0) ordered |= 1U << d;
    }
    mxk_grid_init(&plan->grid, views, MXK_INDEX_VIEWS, distance, ordered);
}

/* Takes the rows' dimension out of the grid, if there is one. */
static void find_rows(mxk_index_plan *plan) {
    mxk_grid *grid = &plan->grid;
    const int rank = mxk_grid_rank(grid);
    plan->width = plan->band = 1;
    plan->repeats = false;
    for (int d = 0; d < rank; d++) {
        const int64_t in_values = grid->dims[MXK_VALUES].stride[d];
        if (grid->dims[MXK_INDICES].stride[d] != 0 || line_stride(plan, d) != 1 || in_values < 0 ||
            in_values > 1 || mxk_grid_size(grid, d) * plan->size < LEAST_ROW_BYTES)
            continue;
        plan->width = mxk_grid_size(grid, d);
        plan->repeats = in_values == 0;
        mxk_grid_move(grid, d, rank - 1);
        for (int view = 0; view < MXK_INDEX_VIEWS; view++) {
            grid->dims[view].size[rank - 1] = 1;
            grid->dims[view].rank = (int)mxk_max(rank - 1, 1);
        }
        return;
    }
}

static int64_t count_steps(const mxk_index_plan *plan) {
    int64_t steps = 1;
    for (int d = 0; d < mxk_grid_rank(&plan->grid); d++)
        if (plan->steps >> d & 1) steps *= mxk_grid_size(&plan->grid, d);
    return steps;
}

/* Lines that run down the columns of a large tensor miss the cache at every update, and with a
 * pitch that is a power of two, even a narrow strip of them does. If the updates are many enough to
 * pay for the copies, this puts the lanes of such a strip first, and returns its width. */
static int64_t find_stage(mxk_index_plan *plan) {
    const int64_t length = plan->job->length, pitch = llabs(plan->job->pitch);
    const int64_t line_lanes = MXK_CACHE_LINE / plan->size;
    if (plan->width > 1 || length * pitch * plan->size <= NEAR_CACHE_BYTES ||
        length > MOST_STAGE_BYTES / MXK_CACHE_LINE || count_steps(plan) < length / 4)
        return 0;
    /* A tally with accumulators has to share the cache. */
    const int64_t lane_bytes =
        plan->size + (plan->accumulator_size ? 8 + plan->accumulator_size : 0);
    const int64_t lines = mxk_max(STAGE_BYTES / (line_lanes * lane_bytes) / length, 1);
    const int64_t width = mxk_min(lines * line_lanes, MXK_BOX_UPDATES);
    for (int d = 0; d < mxk_grid_rank(&plan->grid) && pitch >= 2 * width; d++) {
        if (line_stride(plan, d) != 1 || mxk_grid_size(&plan->grid, d) < line_lanes) continue;
        mxk_grid_move(&plan->grid, d, 0);
        find_steps(plan);
        return width;
    }
    return 0;
}

static void cut(mxk_index_plan *plan, int64_t width) {
    mxk_grid_cut(&plan->grid, MXK_BOX_UPDATES, width, plan->staged ? plan->steps : ~0U,
                 plan->steps);
    plan->groups = mxk_grid_count(&plan->grid, ~plan->steps);
    plan->boxes = mxk_grid_count(&plan->grid, plan->steps);
    plan->units = plan->splits_groups ? plan->groups * plan->boxes : plan->groups;
}

/* The width of about `parts` equal parts, in multiples of `least`. */
static int64_t part_of(int64_t width, int64_t parts, int64_t least) {
    return mxk_min(mxk_round_up(mxk_div_up(width, parts), least), width);
}

/* Too few groups for the threads are dealt out by target or, failing that, made narrower. Threads
 * that write the same rows contend for the cache lines that each prefetches past its band. */
static void share_out(mxk_index_plan *plan, int64_t threads) {
    const int64_t bands =
        mxk_div_up(plan->width * mxk_max(plan->size, plan->accumulator_size), MOST_BAND_BYTES);
    int64_t parts = mxk_div_up(threads, plan->units);
    plan->deals = parts > bands && plan->job->puts && plan->job->length >= DEALT_LOTS * threads &&
                  plan->width * plan->size >= LEAST_BAND_BYTES;
    if (plan->deals) parts = 1;
    if (plan->width > 1)
        plan->band = part_of(plan->width, mxk_max(parts, bands), LEAST_BAND_BYTES / plan->size);
    else if (parts > 1 && !(plan->steps & 1))
        cut(plan, part_of(plan->grid.extent[0], parts, MXK_CACHE_LINE / plan->size));
    const int64_t units = plan->units * mxk_div_up(plan->width, plan->band);
    plan->tasks = (int)(plan->deals ? threads : mxk_min(threads, units));
    const int64_t lot = plan->job->length / (DEALT_LOTS * threads) * llabs(plan->job->pitch);
    plan->lot_shift = plan->deals ? 63 - __builtin_clzll((uint64_t)lot) : 0;
}

/* Sets the span of a group, and returns its lanes. */
static int64_t measure_group(mxk_index_plan *plan) {
    const mxk_grid *grid = &plan->grid;
    const int64_t length = plan->job->length, reach = (length - 1) * plan->job->pitch;
    int64_t lanes = 1;
    plan->lowest = mxk_min(reach, 0);
    plan->span = llabs(reach) + 1;
    for (int d = 0; d < mxk_grid_rank(grid); d++) {
        if (plan->steps >> d & 1) continue;
        lanes *= grid->extent[d];
        plan->lowest += mxk_min((grid->extent[d] - 1) * line_stride(plan, d), 0);
        plan->span += llabs((grid->extent[d] - 1) * line_stride(plan, d));
    }
    if (plan->staged) {
        plan->lowest = 0;
        plan->span = lanes * length;
    }
    return lanes;
}

/* Appends a part to a task's scratch, and returns where it starts. */
static int64_t reserve(mxk_index_plan *plan, int64_t bytes) {
    const int64_t at = plan->task_bytes;
    plan->task_bytes += mxk_round_up(bytes, MXK_CACHE_LINE);
    return at;
}

static void size_scratch(mxk_index_plan *plan) {
    const mxk_index_job *job = plan->job;
    const int64_t lanes = measure_group(plan), steps = count_steps(plan);
    const int64_t stage_bytes = plan->staged ? plan->span * plan->size : 0;
    const bool folds = plan->accumulator_size && plan->width > 1;
    plan->tally = (mxk_tally){0};
    if (plan->accumulator_size || job->reduction.reduce == MXK_REDUCE_MEAN)
        plan->tally = mxk_tally_for(lanes * mxk_min(steps, job->length), plan->lowest, plan->span,
                                    folds ? 0 : plan->accumulator_size);
    plan->task_bytes = 0;
    reserve(plan, stage_bytes);
    plan->copy_at = reserve(plan, job->puts ? stage_bytes : 0);
    plan->tally_at = reserve(plan, mxk_tally_bytes(&plan->tally));
    plan->accumulators_at =
        reserve(plan, folds ? mxk_round_up(plan->band, MXK_FOLD_STEP) * plan->accumulator_size : 0);
    plan->sorted_at = reserve(plan, folds ? lanes * steps * (int64_t)sizeof(int64_t) : 0);
    /* No memory is this large, so the call fails for want of it rather than overflowing. */
    plan->task_bytes = mxk_min(plan->task_bytes, INT64_MAX / 2 / plan->tasks);
}

void mxk_index_plan_init(mxk_index_plan *plan, const mxk_context *context,
                         const mxk_index_job *job) {
    plan->job = job;
    plan->kernels = mxk_microkernels_for(context->max_isa);
    plan->size = mxk_dtype_bits(job->views[MXK_LINES].dtype) / 8;
    plan->index_size = mxk_number_bytes(job->views[MXK_INDICES].dtype);
    plan->accumulator_size = mxk_accumulator_bytes(mxk_accumulator_for(&job->reduction));
    order_dimensions(plan);
    find_rows(plan);
    find_steps(plan);
    const int64_t updates = mxk_numel(job->views), bytes = updates * plan->size;
    const int64_t grains = plan->width > 1 ? bytes / GRAIN_ROW_BYTES : updates / GRAIN_ELEMENTS;
    const int64_t threads = mxk_max(mxk_min(context->threads, grains), 1);
    const int64_t stage_width = find_stage(plan);
    plan->staged = stage_width > 0;
    plan->splits_groups = !job->puts && !plan->staged;
    cut(plan, plan->staged ? stage_width : MXK_BOX_UPDATES);
    share_out(plan, threads);
    size_scratch(plan);
    plan->prefetches = plan->width == 1 && bytes + updates * plan->index_size > NEAR_CACHE_BYTES;
    plan->streams = bytes > mxk_cache_bytes() / 2;
}
