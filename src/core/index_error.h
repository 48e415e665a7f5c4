/* The message for a bad index, which every back end gives alike. */
#ifndef MXKIT_CORE_INDEX_ERROR_H
#define MXKIT_CORE_INDEX_ERROR_H

#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* `index` is element `at` of `indices` in row-major order, and not from `least` to `length` - 1. */
mxk_status mxk_refuse_index(const mxk_tensor *indices, int64_t at, int64_t index, int axis,
                            int64_t least, int64_t length);

#endif
