/* Views with random strides, in guarded memory. */
#ifndef MXKIT_TESTS_VIEWS_H
#define MXKIT_TESTS_VIEWS_H

#include "test.h"

typedef void filler(mxk_dtype dtype, void *elements, int64_t count);

/* A view of random elements, shaped like `dense`, which gets a contiguous copy. It is contiguous,
 * or else any mixture of transposed, padded, stepped, reversed and broadcast. */
mxk_tensor random_view(mxk_tensor *dense, filler *fill);

/* An UNWRITTEN view shaped like `dense`, with any of those strides but broadcast ones. */
mxk_tensor random_target(const mxk_tensor *dense);

/* Between two views of one shape and a dtype of whole bytes. */
void copy_view(const mxk_tensor *from, const mxk_tensor *to);

/* A contiguous copy. */
mxk_tensor copy_of(const mxk_tensor *view);

#endif
