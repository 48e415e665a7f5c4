/* Views of one shape, cut into boxes that are walked together.
 *
 * A box is small enough to copy to flat memory, whatever the rank and the strides, and large enough
 * to pay for a call to a micro-kernel. As in mxk_dims, the innermost dimension comes first. */
#ifndef MXKIT_CPU_COPY_GRID_H
#define MXKIT_CPU_COPY_GRID_H

#include "core/dims.h"
#include "cpu/microkernels.h"

enum { MXK_GRID_VIEWS = 3 };

typedef struct mxk_grid {
    int views;
    mxk_dims dims[MXK_GRID_VIEWS]; /* they differ only in their strides */
    int64_t extent[MXK_MAX_RANK];  /* of a whole box; those at the far edges may be smaller */
    int levels;                    /* the dimensions with several boxes, the fastest first */
    int level[MXK_MAX_RANK];
} mxk_grid;

typedef struct mxk_box {
    int64_t start[MXK_MAX_RANK], extent[MXK_MAX_RANK];
    int64_t offset[MXK_GRID_VIEWS]; /* of its first element in each view */
} mxk_box;

static inline int mxk_grid_rank(const mxk_grid *grid) { return grid->dims[0].rank; }
static inline int64_t mxk_grid_size(const mxk_grid *grid, int d) { return grid->dims[0].size[d]; }

/* Merges checked views that are not empty, once their dimensions are in order of `distance`, the
 * least innermost. Those in the bit set `ordered` do not pass one another. */
void mxk_grid_init(mxk_grid *grid, const mxk_tensor *views, int count, const int64_t *distance,
                   unsigned ordered);

/* Likewise, in the order that the first view has in memory. */
void mxk_grid_follow(mxk_grid *grid, const mxk_tensor *views, int count);

/* Moves dimension `from` to `to`. The others keep their order. */
void mxk_grid_move(mxk_grid *grid, int from, int to);

/* Cuts boxes of at most `budget` elements, and at most `width` in the first dimension. Beyond that
 * one, they extend only in the bit set `open`, and hold one stretch of its row-major order. They
 * advance first in the bit set `leading`. */
void mxk_grid_cut(mxk_grid *grid, int64_t budget, int64_t width, unsigned open, unsigned leading);

/* The number of boxes along the dimensions in a bit set. */
int64_t mxk_grid_count(const mxk_grid *grid, unsigned dimensions);

/* How far view `view` moves from a box to its neighbour at `level`; 0 past the last level. */
static inline int64_t mxk_grid_step(const mxk_grid *grid, int level, int view) {
    if (level >= grid->levels) return 0;
    return grid->extent[grid->level[level]] * grid->dims[view].stride[grid->level[level]];
}

void mxk_box_seek(const mxk_grid *grid, int64_t number, mxk_box *box);

/* After the last box comes the first. */
static inline void mxk_box_next(const mxk_grid *grid, mxk_box *box) {
    for (int level = 0; level < grid->levels; level++) {
        const int d = grid->level[level];
        const bool wraps = box->start[d] + grid->extent[d] >= mxk_grid_size(grid, d);
        const int64_t step = wraps ? -box->start[d] : grid->extent[d];
        box->start[d] += step;
        box->extent[d] = mxk_min(grid->extent[d], mxk_grid_size(grid, d) - box->start[d]);
        for (int view = 0; view < grid->views; view++)
            box->offset[view] += step * grid->dims[view].stride[d];
        if (!wraps) return;
    }
}

/* The functions below take a box's extents, and the dims of one view of it. */

static inline int64_t mxk_box_count(const int64_t *extent, const mxk_dims *dims) {
    int64_t count = extent[0];
    for (int d = 1; d < dims->rank; d++) count *= extent[d];
    return count;
}

static inline bool mxk_box_is_flat(const int64_t *extent, const mxk_dims *dims) {
    int64_t count = 1;
    for (int d = 0; d < dims->rank; count *= extent[d++])
        if (extent[d] > 1 && dims->stride[d] != count) return false;
    return true;
}

/* Lists the offset of each element from the first. */
void mxk_box_offsets(const int64_t *extent, const mxk_dims *dims, int64_t *offsets);

/* Copies the elements of `size` bytes. NULL for either dims means flat memory. */
void mxk_box_copy(const mxk_microkernels *kernels, const int64_t *extent, int size,
                  const uint8_t *source, const mxk_dims *from, uint8_t *target, const mxk_dims *to);

/* The elements in flat memory: where they are if that is so, or else copied to `buffer`. */
static inline const uint8_t *mxk_box_flatten(const mxk_microkernels *kernels, const int64_t *extent,
                                             int size, const uint8_t *source, const mxk_dims *dims,
                                             uint8_t *buffer) {
    if (mxk_box_is_flat(extent, dims)) return source;
    mxk_box_copy(kernels, extent, size, source, dims, buffer, NULL);
    return buffer;
}

#endif
