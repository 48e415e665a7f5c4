#include "cpu/index/prefetch.h"

enum {
    BOXES_AHEAD = 2, /* 2 to 8 measured alike, and 1 worse */
    MOST_BYTES_PER_UPDATE = MXK_MOST_PER_VIEW * MXK_CACHE_LINE / MXK_BOX_UPDATES,
    BATCHES = MXK_BOX_UPDATES / MXK_UPDATE_BATCH,
};

static void list_box(mxk_index_prefetch *upcoming, const mxk_index_schedule *schedule, int view,
                     int size, int64_t *offsets) {
    const mxk_grid *grid = &schedule->grid;
    const int64_t ahead = BOXES_AHEAD * mxk_grid_step(grid, 0, view);
    const int64_t count = ahead ? mxk_box_count(grid->extent, grid->dims) : 0;
    /* Flat boxes follow one another, so a cache line that two share is listed once. */
    const uintptr_t origin = mxk_box_is_flat(grid->extent, &grid->dims[view])
                                 ? 0
                                 : (uintptr_t)schedule->job->views[view].data;
    int *listed = &upcoming->counts[view];
    uintptr_t last = 0;
    mxk_box_offsets(grid->extent, &grid->dims[view], offsets);
    for (int64_t i = 0; i < count && *listed < MXK_MOST_PER_VIEW; i++) {
        const int64_t bytes = (offsets[i] + ahead) * size;
        const uintptr_t line = (origin + (uintptr_t)bytes) / MXK_CACHE_LINE;
        if (i == 0 || line != last)
            upcoming->offsets[view][(*listed)++] = bytes >> upcoming->size_shift;
        last = line;
    }
}

/* Lines are worth prefetching if they fit in cache, and the updates reach most of their bytes. */
static bool is_worth_prefetching(int64_t bytes, int64_t updates) {
    return bytes <= MXK_NEAR_LINE_BYTES && mxk_div_up(bytes, MOST_BYTES_PER_UPDATE) <= updates;
}

mxk_prefetches mxk_dense_prefetches(const mxk_index_schedule *schedule) {
    mxk_prefetches upcoming = {.dense = schedule->prefetches};
    const mxk_dims *lines = &schedule->grid.dims[MXK_LINES];
    const int64_t bytes = schedule->job->length * schedule->size, updates = schedule->line_updates;
    const int lane = __builtin_ctz(~schedule->steps);
    if (upcoming.dense && lane < lines->rank && is_worth_prefetching(bytes, updates)) {
        /* A line is used in no order, so all of it must arrive before its first update. */
        const int64_t lines_ahead = 1 + INT64_C(2) * MXK_DENSE_AHEAD / updates;
        upcoming.line = lines_ahead * lines->stride[lane] * schedule->size;
        upcoming.share = bytes / mxk_max(updates / MXK_UPDATE_BATCH, 1);
    }
    return upcoming;
}

static void list_share_of_lines(mxk_index_prefetch *upcoming, const mxk_index_schedule *schedule) {
    const mxk_grid *grid = &schedule->grid;
    int lanes = 0;
    while (lanes < grid->levels && schedule->steps >> grid->level[lanes] & 1) lanes++;
    const int64_t step = mxk_grid_step(grid, lanes, MXK_LINES),
                  bytes = schedule->span * schedule->size;
    if (!step || schedule->staged ||
        !is_worth_prefetching(bytes, schedule->boxes * MXK_BOX_UPDATES))
        return;
    const int64_t share = mxk_div_up(bytes, schedule->boxes * MXK_CACHE_LINE);
    upcoming->counts[MXK_LINES] = (int)share;
    for (int64_t i = 0; i < share; i++)
        upcoming->offsets[MXK_LINES][i] =
            step + schedule->lowest + i * MXK_CACHE_LINE / schedule->size;
}

void mxk_index_prefetch_init(mxk_index_prefetch *upcoming, const mxk_index_schedule *schedule,
                             int64_t *spare) {
    const mxk_grid *grid = &schedule->grid;
    const int *counts = memset(upcoming->counts, 0, sizeof upcoming->counts);
    upcoming->size_shift = __builtin_ctz((unsigned)schedule->size);
    upcoming->per_batch = 0;
    upcoming->straight.dense = false;
    if (schedule->prefetches) list_share_of_lines(upcoming, schedule);
    /* With only loads, or only stores, out-of-order execution already hides the latency. */
    upcoming->scattered = schedule->job->reduction.reduce != MXK_REDUCE_ASSIGN &&
                          !schedule->accumulator_size && !schedule->staged &&
                          schedule->span * schedule->size > MXK_NEAR_LINE_BYTES;
    if (upcoming->scattered || !schedule->prefetches) return;
    if (schedule->dense && schedule->span == schedule->job->length) {
        upcoming->straight = mxk_dense_prefetches(schedule);
        return;
    }

    list_box(upcoming, schedule, MXK_INDICES, schedule->index_size, spare);
    if (schedule->job->puts || !schedule->streams ||
        !mxk_box_is_flat(grid->extent, &grid->dims[MXK_VALUES]))
        list_box(upcoming, schedule, MXK_VALUES, schedule->size, spare);
    upcoming->per_batch = (int)mxk_round_up(mxk_div_up(counts[0] + counts[1] + counts[2], BATCHES),
                                            MXK_PREFETCH_STEP);
    memset(upcoming->listed, 0, sizeof upcoming->listed);
}

void mxk_index_prefetch_aim(mxk_index_prefetch *upcoming, int64_t box,
                            uint8_t *const corners[MXK_INDEX_VIEWS], mxk_element_moves *moves) {
    if (upcoming->scattered) {
#pragma GCC unroll 8
        for (int i = 0; i < MXK_UPDATES_AHEAD; i++)
            mxk_prefetch_near(moves->lines, moves->offsets[i] * moves->size);
        moves->upcoming = (mxk_prefetches){.offsets = moves->offsets + MXK_UPDATES_AHEAD,
                                           .per_batch = MXK_UPDATE_BATCH};
        return;
    }
    if (upcoming->straight.dense) {
        moves->upcoming = mxk_prefetches_after(upcoming->straight, box * MXK_BOX_UPDATES);
        return;
    }
    int64_t *restrict listed = upcoming->listed;
    moves->upcoming = (mxk_prefetches){.offsets = listed, .per_batch = upcoming->per_batch};
    for (int view = 0; upcoming->per_batch && view < MXK_INDEX_VIEWS; view++) {
        const int count = upcoming->counts[view];
        const int64_t *restrict offsets = upcoming->offsets[view];
        const int64_t bytes = (int64_t)((uintptr_t)corners[view] - (uintptr_t)moves->lines) +
                              (view == MXK_LINES ? box * count * MXK_CACHE_LINE : 0);
        const int64_t corner = bytes >> upcoming->size_shift;
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) listed[i] = corner + offsets[i];
        listed += count;
    }
}
