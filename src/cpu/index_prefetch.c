#include "cpu/index_prefetch.h"

#include <stdlib.h>

#define TUNE(name, value) (getenv(name) ? atol(getenv(name)) : (value))
enum { BOXES_AHEAD = 2, MOST_LINE_BYTES = 256 * 1024 };

static void list_lines(mxk_prefetch_list *list, const mxk_index_plan *plan, int view, int size,
                       int64_t *offsets) {
    const mxk_grid *grid = &plan->grid;
    const int64_t ahead = (plan->staged ? TUNE("T_SAHEAD", 1) : TUNE("T_AHEAD", BOXES_AHEAD)) * mxk_grid_step(grid, 0, view);
    const int64_t count = ahead ? mxk_box_count(grid->extent, grid->dims) : 0;
    const uintptr_t origin = (uintptr_t)plan->job->views[view].data;
    mxk_box_offsets(grid->extent, &grid->dims[view], offsets);
    list->count = 0;
    for (uintptr_t i = 0, last = 0; i < (uintptr_t)count && list->count < MXK_MOST_PREFETCHES; i++) {
        const int64_t offset = (offsets[i] + ahead) * size;
        const uintptr_t line = (origin + (uintptr_t)offset) / MXK_CACHE_LINE;
        if (line != last) list->offsets[list->count++] = offset;
        last = line;
    }
}

void mxk_index_prefetch_init(mxk_index_prefetch *upcoming, const mxk_index_plan *plan,
                             int64_t *spare) {
    const mxk_grid *grid = &plan->grid;
    list_lines(&upcoming->indices, plan, MXK_INDICES, plan->index_size, spare);
    list_lines(&upcoming->values, plan, MXK_VALUES, plan->size, spare);
    if (!plan->job->puts && plan->streams && mxk_box_is_flat(grid->extent, &grid->dims[MXK_VALUES]))
        upcoming->values.count = 0;

    int lanes = 0;
    while (lanes < grid->levels && plan->steps >> grid->level[lanes] & 1) lanes++;
    const int64_t step = mxk_grid_step(grid, lanes, MXK_LINES), bytes = plan->span * plan->size;
    const int64_t share = mxk_round_up(mxk_div_up(bytes, plan->boxes), MXK_CACHE_LINE);
    const bool worthwhile = step && !plan->staged && bytes <= MOST_LINE_BYTES &&
                            share / MXK_CACHE_LINE <= mxk_box_count(grid->extent, grid->dims);
    upcoming->next_lines = (step + plan->lowest) * plan->size;
    upcoming->share = worthwhile ? share : 0;
}

static void prefetch_list(const uint8_t *corner, const mxk_prefetch_list *list) {
#pragma GCC unroll 4
    for (int i = 0; i < list->count; i++) mxk_prefetch(corner, list->offsets[i]);
}

void mxk_index_prefetch_run(const mxk_index_prefetch *upcoming, const uint8_t *lines, int64_t box,
                            const uint8_t *indices, const uint8_t *values) {
    prefetch_list(indices, &upcoming->indices);
    prefetch_list(values, &upcoming->values);
#pragma GCC unroll 4
    for (int64_t at = 0; at < upcoming->share; at += MXK_CACHE_LINE)
        mxk_prefetch(lines, upcoming->next_lines + box * upcoming->share + at);
}

void mxk_prefetch_span(const uint8_t *data, int64_t bytes) {
    for (int64_t at = -(int64_t)((uintptr_t)data % MXK_CACHE_LINE); at < bytes;
         at += MXK_CACHE_LINE)
        mxk_prefetch(data, at);
}
