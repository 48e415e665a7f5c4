#include "cpu/copy/grid.h"

#include <stdlib.h>

#include "cpu/copy/strided_2d.h"

void mxk_grid_init(mxk_grid *grid, const mxk_tensor *views, int count, const int64_t *distance,
                   unsigned ordered) {
    int order[MXK_MAX_RANK], rank = 0;
    for (int d = views->rank; d-- > 0;) {
        if (views->shape[d] == 1) continue;
        int at = rank++;
        for (; at > 0 && distance[d] < distance[order[at - 1]]; at--) {
            if (ordered >> d & ordered >> order[at - 1] & 1) break;
            order[at] = order[at - 1];
        }
        order[at] = d;
    }
    grid->views = count;
    mxk_dims_merge(grid->dims, views, count, order, rank);
}

void mxk_grid_follow(mxk_grid *grid, const mxk_tensor *views, int count) {
    int64_t distance[MXK_MAX_RANK];
    for (int d = 0; d < views->rank; d++)
        distance[d] = views->shape[d] > 1 ? llabs(views->strides[d]) : 0;
    mxk_grid_init(grid, views, count, distance, 0);
}

static void move_entry(int64_t *entries, int from, int to) {
    const int64_t moved = entries[from];
    for (const int step = from < to ? 1 : -1; from != to; from += step)
        entries[from] = entries[from + step];
    entries[to] = moved;
}

void mxk_grid_move(mxk_grid *grid, int from, int to) {
    for (int view = 0; view < grid->views; view++) {
        move_entry(grid->dims[view].size, from, to);
        move_entry(grid->dims[view].stride, from, to);
    }
}

static void add_levels(mxk_grid *grid, unsigned dimensions) {
    for (int d = 0; d < mxk_grid_rank(grid); d++)
        if (dimensions >> d & 1 && grid->extent[d] < mxk_grid_size(grid, d))
            grid->level[grid->levels++] = d;
}

void mxk_grid_cut(mxk_grid *grid, int64_t budget, int64_t width, unsigned open, unsigned leading) {
    for (int d = 0; d < mxk_grid_rank(grid); d++) {
        const int64_t most = d == 0 ? width : open >> d & 1 ? budget : 1;
        grid->extent[d] = mxk_min(mxk_min(most, budget), mxk_grid_size(grid, d));
        budget /= grid->extent[d];
    }
    grid->levels = 0;
    add_levels(grid, leading);
    add_levels(grid, ~leading);
}

int64_t mxk_grid_count(const mxk_grid *grid, unsigned dimensions) {
    int64_t count = 1;
    for (int level = 0; level < grid->levels; level++) {
        const int d = grid->level[level];
        if (dimensions >> d & 1) count *= mxk_div_up(mxk_grid_size(grid, d), grid->extent[d]);
    }
    return count;
}

void mxk_box_seek(const mxk_grid *grid, int64_t number, mxk_box *box) {
    *box = (mxk_box){0};
    memcpy(box->extent, grid->extent, sizeof box->extent);
    for (int level = 0; number > 0; level++) {
        const int d = grid->level[level];
        const int64_t boxes = mxk_div_up(mxk_grid_size(grid, d), grid->extent[d]);
        box->start[d] = number % boxes * grid->extent[d];
        box->extent[d] = mxk_min(grid->extent[d], mxk_grid_size(grid, d) - box->start[d]);
        for (int view = 0; view < grid->views; view++)
            box->offset[view] += box->start[d] * grid->dims[view].stride[d];
        number /= boxes;
    }
}

void mxk_box_offsets(const int64_t *extent, const mxk_dims *dims, int64_t *offsets) {
    int64_t count = extent[0];
    for (int64_t i = 0; i < count; i++) offsets[i] = i * dims->stride[0];
    for (int d = 1; d < dims->rank; count *= extent[d++])
        for (int64_t i = 1; i < extent[d]; i++)
            for (int64_t inner = 0; inner < count; inner++)
                offsets[i * count + inner] = offsets[inner] + i * dims->stride[d];
}

typedef struct box_axis {
    int64_t extent, from, to, at; /* `from` and `to` are strides in bytes */
} box_axis;

/* A small 2-D copy costs more in calls than in copying, so a longer axis becomes its second. */
static void lengthen_2d_copy(box_axis *axes, int rank) {
    enum { SMALL = 64 };
    for (int d = 2; d < rank && axes[0].extent * axes[1].extent < SMALL; d++) {
        if (axes[d].extent <= axes[1].extent) continue;
        const box_axis shorter = axes[1];
        axes[1] = axes[d];
        axes[d] = shorter;
    }
}

/* Copies a box that only repeats each of some dense runs, if they are too short for a 2-D copy. */
static bool repeats_short_runs(const mxk_microkernels *kernels, const box_axis *axes, int rank,
                               int size, const uint8_t *source, uint8_t *target) {
    enum { LONGEST = 16, FEWEST = 32 };
    const bool has_runs = rank == 3 && axes->from == size && axes->to == size;
    const int64_t bytes = has_runs ? axes->extent * size : size;
    const box_axis times = axes[has_runs], runs = axes[has_runs + 1];
    if (rank != 2 + has_runs || bytes > LONGEST || runs.extent < FEWEST || times.from != 0 ||
        times.to != bytes || runs.from != bytes || runs.to != bytes * times.extent)
        return false;
    kernels->repeat(target, source, (int)bytes, times.extent, runs.extent);
    return true;
}

void mxk_box_copy(const mxk_microkernels *kernels, const int64_t *extent, int size,
                  const uint8_t *source, const mxk_dims *from, uint8_t *target,
                  const mxk_dims *to) {
    /* The first two dimensions that have any extent make a 2-D copy, and the rest repeat it. */
    box_axis axes[MXK_MAX_RANK];
    int rank = 0;
    int64_t flat = 1;
    for (int d = 0; d < (from ? from : to)->rank; flat *= extent[d++]) {
        if (extent[d] > 1)
            axes[rank++] = (box_axis){extent[d], (from ? from->stride[d] : flat) * size,
                                      (to ? to->stride[d] : flat) * size, 0};
    }
    while (rank < 2) axes[rank++] = (box_axis){1, size, size, 0};
    if (repeats_short_runs(kernels, axes, rank, size, source, target)) return;
    lengthen_2d_copy(axes, rank);

    mxk_strided_2d sources = {(uint8_t *)source, axes[1].from, axes[0].from};
    mxk_strided_2d targets = {target, axes[1].to, axes[0].to};
    for (int d = 0; d < rank;) {
        mxk_copy_2d(kernels, sources, targets, axes[1].extent, axes[0].extent, size);
        for (d = 2; d < rank; d++) {
            const int64_t step = axes[d].at + 1 < axes[d].extent ? 1 : -axes[d].at;
            axes[d].at += step;
            sources.data += step * axes[d].from;
            targets.data += step * axes[d].to;
            if (step > 0) break;
        }
    }
}
