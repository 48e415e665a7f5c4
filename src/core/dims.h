/* Strided dimensions, merged as far as they go, so that kernels never see a tensor's rank. */
#ifndef MXKIT_CORE_DIMS_H
#define MXKIT_CORE_DIMS_H

#include <mxkit/tensor.h>

#include "core/common.h"

/* Maps a flat row-major index to an element offset. The innermost dimension comes first, and there
 * is always one. */
typedef struct mxk_dims {
    int rank;
    int64_t size[MXK_MAX_RANK];
    int64_t stride[MXK_MAX_RANK];
} mxk_dims;

/* Merges `rank` dimensions of `count` checked tensors that have one shape and are not empty.
 * `order` lists them, the innermost first. Two merge only if they do in every tensor, so all of
 * `dims` get the same sizes. */
void mxk_dims_merge(mxk_dims *dims, const mxk_tensor *tensors, int count, const int *order,
                    int rank);

static inline bool mxk_dims_are_dense(const mxk_dims *dims) {
    return dims->rank == 1 && dims->stride[0] == 1;
}

MXK_SHARED int64_t mxk_dims_offset(const mxk_dims *dims, int64_t index) {
    int64_t offset = 0;
    for (int d = 0; d < dims->rank - 1; d++) {
        offset += index % dims->size[d] * dims->stride[d];
        index /= dims->size[d];
    }
    return offset + index * dims->stride[dims->rank - 1];
}

/* How many indices from `index` on are evenly spaced, stride[0] apart. */
static inline int64_t mxk_dims_run(const mxk_dims *dims, int64_t index) {
    return dims->size[0] - (dims->rank == 1 ? index : index % dims->size[0]);
}

/* A tensor seen as lines of columns, split at some dimension. */
typedef struct mxk_plane {
    uint8_t *data;
    int bits; /* per element */
    mxk_dims lines, columns;
} mxk_plane;

/* Dimensions before `split` become the lines, and the rest the columns. */
void mxk_plane_init(mxk_plane *plane, const mxk_tensor *tensor, int split);

/* Neighbouring lines share their cache lines, so they are best moved together. */
static inline bool mxk_plane_is_transposed(const mxk_plane *plane) {
    return !mxk_dims_are_dense(&plane->columns) && plane->lines.size[0] > 1 &&
           plane->lines.stride[0] == 1;
}

static inline int64_t mxk_plane_offset(const mxk_plane *plane, int64_t line, int64_t column) {
    return mxk_dims_offset(&plane->lines, line) + mxk_dims_offset(&plane->columns, column);
}

#endif
