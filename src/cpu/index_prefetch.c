#include "cpu/index_prefetch.h"

#include <stdlib.h>

#define TUNE(name, value) (getenv(name) ? atol(getenv(name)) : (value))
enum { BOXES_AHEAD = 2, MOST_LINE_BYTES = 256 * 1024 };

static void list_box(mxk_index_prefetch *upcoming, const mxk_index_plan *plan, int view, int size,
                     int64_t *offsets) {
    const mxk_grid *grid = &plan->grid;
    const int64_t ahead = TUNE("T_AHEAD", BOXES_AHEAD) * mxk_grid_step(grid, 0, view);
    const int64_t count = ahead ? mxk_box_count(grid->extent, grid->dims) : 0;
    const uintptr_t origin = (uintptr_t)plan->job->views[view].data;
    const bool flat = mxk_box_is_flat(grid->extent, &grid->dims[view]);
    int *listed = &upcoming->counts[view];
    uintptr_t last = 0;
    mxk_box_offsets(grid->extent, &grid->dims[view], offsets);
    for (int64_t i = 0; i < count && *listed < MXK_MOST_PER_VIEW; i++) {
        /* Flat boxes follow one another, so a cache line that two share is listed once. */
        const int64_t offset = (offsets[i] + ahead) * size;
        const uintptr_t line = ((flat ? 0 : origin) + (uintptr_t)offset) / MXK_CACHE_LINE;
        if (i == 0 || line != last) upcoming->offsets[view][(*listed)++] = offset;
        last = line;
    }
}

/* Worth it if the lines lie together, and the updates are many enough to reach most of them. */
static void list_share_of_lines(mxk_index_prefetch *upcoming, const mxk_index_plan *plan) {
    const mxk_grid *grid = &plan->grid;
    int lanes = 0;
    while (lanes < grid->levels && plan->steps >> grid->level[lanes] & 1) lanes++;
    const int64_t step = mxk_grid_step(grid, lanes, MXK_LINES), bytes = plan->span * plan->size;
    const int64_t share = mxk_div_up(bytes, plan->boxes * MXK_CACHE_LINE);
    if (!step || plan->staged || bytes > MOST_LINE_BYTES || share > MXK_MOST_PER_VIEW) return;
    upcoming->counts[MXK_LINES] = (int)share;
    for (int64_t i = 0; i < share; i++)
        upcoming->offsets[MXK_LINES][i] = (step + plan->lowest) * plan->size + i * MXK_CACHE_LINE;
}

void mxk_index_prefetch_init(mxk_index_prefetch *upcoming, const mxk_index_plan *plan,
                             int64_t *spare) {
    const mxk_grid *grid = &plan->grid;
    memset(upcoming->counts, 0, sizeof upcoming->counts);
    upcoming->list = (mxk_prefetches){upcoming->addresses, 0};
    if (!plan->prefetches) return;

    list_share_of_lines(upcoming, plan);
    list_box(upcoming, plan, MXK_INDICES, plan->index_size, spare);
    if (plan->job->puts || !plan->streams || !mxk_box_is_flat(grid->extent, &grid->dims[MXK_VALUES]))
        list_box(upcoming, plan, MXK_VALUES, plan->size, spare);
    const int *counts = upcoming->counts;
    upcoming->list.per_batch =
        (int)mxk_div_up(counts[0] + counts[1] + counts[2], MXK_BOX_UPDATES / MXK_UPDATE_BATCH);
    for (int i = 0; i < MXK_MOST_PREFETCHES; i++) upcoming->addresses[i] = (uintptr_t)upcoming;
}

void mxk_index_prefetch_aim(mxk_index_prefetch *upcoming, int64_t box,
                            uint8_t *const corners[MXK_INDEX_VIEWS]) {
    uintptr_t *restrict addresses = upcoming->addresses;
    for (int view = 0; view < MXK_INDEX_VIEWS; view++) {
        const int count = upcoming->counts[view];
        const int64_t *restrict offsets = upcoming->offsets[view];
        const uintptr_t base = (uintptr_t)corners[view] +
                               (uintptr_t)(view == MXK_LINES ? box * count * MXK_CACHE_LINE : 0);
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) addresses[i] = base + (uintptr_t)offsets[i];
        addresses += count;
    }
}
