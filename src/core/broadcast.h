/* The broadcasting rule, for every op. The tensors are checked views. */
#ifndef MXKIT_CORE_BROADCAST_H
#define MXKIT_CORE_BROADCAST_H

#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* Widens the shape of `common` to take in that of `tensor`. Returns 0, or else the dimension where
 * they clash, which is negative: it counts from the end, as both shapes do. */
int mxk_broadcast_shape(mxk_tensor *common, const mxk_tensor *tensor);

/* A view of `tensor` in the shape of `common`, which must take it in. `view` may be `tensor`. */
void mxk_expand(const mxk_tensor *tensor, const mxk_tensor *common, mxk_tensor *view);

/* That `common` takes `tensor` in as it is. The names are for the message. */
mxk_status mxk_check_expands(const char *name, const mxk_tensor *tensor, const char *common_name,
                             const mxk_tensor *common);

/* The size of a dimension that counts from the end, and 1 before the first. */
static inline int64_t mxk_size_from_end(const mxk_tensor *tensor, int dimension) {
    return -dimension <= tensor->rank ? tensor->shape[tensor->rank + dimension] : 1;
}

#endif
