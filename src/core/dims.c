#include "core/dims.h"

void mxk_dims_merge(mxk_dims *dims, const mxk_tensor *tensor, int begin, int end) {
    int last = 0;
    dims->size[0] = dims->stride[0] = 1;
    for (int d = end - 1; d >= begin; d--) {
        const int64_t size = tensor->shape[d], stride = tensor->strides[d];
        if (size == 1) continue;
        if (dims->size[last] > 1 && stride == dims->size[last] * dims->stride[last]) {
            dims->size[last] *= size;
            continue;
        }
        if (dims->size[last] > 1) last++;
        dims->size[last] = size;
        dims->stride[last] = stride;
    }
    dims->rank = last + 1;
}

void mxk_plane_init(mxk_plane *plane, const mxk_tensor *tensor, int split) {
    plane->data = tensor->data;
    plane->bits = mxk_dtype_bits(tensor->dtype);
    mxk_dims_merge(&plane->lines, tensor, 0, split);
    mxk_dims_merge(&plane->columns, tensor, split, tensor->rank);
}
