#include "core/broadcast.h"

#include "core/status.h"
#include "core/tensor.h"

int mxk_broadcast_shape(mxk_tensor *common, const mxk_tensor *tensor) {
    const int rank = (int)mxk_max(common->rank, tensor->rank);
    for (int d = -1; d >= -tensor->rank; d--) {
        const int64_t ours = mxk_size_from_end(common, d), theirs = mxk_size_from_end(tensor, d);
        if (ours != theirs && ours != 1 && theirs != 1) return d;
    }
    for (int d = -1; d >= -rank; d--) {
        const int64_t ours = mxk_size_from_end(common, d);
        common->shape[rank + d] = ours == 1 ? mxk_size_from_end(tensor, d) : ours;
    }
    common->rank = rank;
    return 0;
}

void mxk_expand(const mxk_tensor *tensor, const mxk_tensor *common, mxk_tensor *view) {
    const int added = common->rank - tensor->rank;
    if (view != tensor) *view = *tensor;
    for (int d = common->rank - 1; d >= 0; d--) {
        const bool repeats = d < added || view->shape[d - added] != common->shape[d];
        view->strides[d] = repeats ? 0 : view->strides[d - added];
        view->shape[d] = common->shape[d];
    }
    view->rank = common->rank;
}

mxk_status mxk_check_expands(const char *name, const mxk_tensor *tensor, const char *common_name,
                             const mxk_tensor *common) {
    mxk_tensor widened = *common;
    if (!mxk_broadcast_shape(&widened, tensor) &&
        mxk_has_shape(&widened, common->rank, common->shape))
        return MXK_OK;
    return MXK_FAIL(MXK_ERROR_SHAPE, "%s has shape %s, which does not broadcast to %s, that of %s",
                    name, mxk_format_shape(tensor).text, mxk_format_shape(common).text,
                    common_name);
}
