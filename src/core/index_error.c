#include "core/index_error.h"

#include <inttypes.h>

#include "core/status.h"
#include "core/tensor.h"

mxk_status mxk_refuse_index(const mxk_tensor *indices, int64_t at, int64_t index, int axis,
                            int64_t least, int64_t length) {
    mxk_tensor position = {.rank = indices->rank};
    for (int d = indices->rank - 1; d >= 0; at /= indices->shape[d--])
        position.shape[d] = at % indices->shape[d];
    if (length == 0)
        return MXK_FAIL(MXK_ERROR_INDEX, "indices%s is %" PRId64 ", but axis %d of arr is empty",
                        mxk_format_shape(&position).text, index, axis);
    return MXK_FAIL(MXK_ERROR_INDEX,
                    "indices%s is %" PRId64 "; axis %d of arr has size %" PRId64
                    ", so it must be from %" PRId64 " to %" PRId64,
                    mxk_format_shape(&position).text, index, axis, length, least, length - 1);
}
