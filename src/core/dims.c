#include "core/dims.h"

static bool continues(const mxk_dims *dims, int last, const mxk_tensor *tensors, int count, int d) {
    bool all = true;
    for (int i = 0; i < count; i++)
        all &= tensors[i].strides[d] == dims[i].size[last] * dims[i].stride[last];
    return all;
}

void mxk_dims_merge(mxk_dims *dims, const mxk_tensor *tensors, int count, const int *order,
                    int rank) {
    int merged = 0;
    for (int i = 0; i < count; i++) dims[i].size[0] = dims[i].stride[0] = 1;
    for (const int *d = order; d < order + rank; d++) {
        const int64_t size = tensors->shape[*d];
        if (size == 1) continue;
        const bool joins = merged > 0 && continues(dims, merged - 1, tensors, count, *d);
        merged += !joins;
        for (int i = 0; i < count; i++) {
            dims[i].size[merged - 1] = joins ? dims[i].size[merged - 1] * size : size;
            if (!joins) dims[i].stride[merged - 1] = tensors[i].strides[*d];
        }
    }
    for (int i = 0; i < count; i++) dims[i].rank = merged > 0 ? merged : 1;
}

void mxk_plane_init(mxk_plane *plane, const mxk_tensor *tensor, int split) {
    static const int row_major[MXK_MAX_RANK] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    const int *end = row_major + MXK_MAX_RANK;
    plane->data = tensor->data;
    plane->bits = mxk_dtype_bits(tensor->dtype);
    mxk_dims_merge(&plane->lines, tensor, 1, end - split, split);
    mxk_dims_merge(&plane->columns, tensor, 1, end - tensor->rank, tensor->rank - split);
}
