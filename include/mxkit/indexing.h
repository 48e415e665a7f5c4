/* Scatter and gather along an axis. For each position p of `indices`, let q be p with its
 * coordinate on the axis replaced by indices[p]:
 *
 *   put    out[q] = reduce(out[q], values[p]), in row-major order of p, on a copy of arr
 *   take   out[p] = arr[q]
 *
 * `indices` is int32 or int64, with the rank of arr. Each is from -length to length - 1 for the
 * length of the axis, and a negative one counts from the end. Any other gives MXK_ERROR_INDEX,
 * before anything is written.
 *
 * Inputs may have any strides. So may `out`, if its own elements lie apart; it must lie outside
 * the address range of every input, unless it is arr in place. The results are the same on every
 * tier, at every thread count and under any floating-point mode of the caller. docs/indexing.md
 * has the details. */
#ifndef MXKIT_INDEXING_H
#define MXKIT_INDEXING_H

#include <mxkit/context.h>
#include <mxkit/export.h>
#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* Assigning moves any dtype of whole bytes. The others take f64, f32, f16, bf16, int8, uint8,
 * int16, int32 or int64. Sums and products of f16 and bf16 are held in f32, and rounded once. The
 * rest are in the dtype itself, and those of integers wrap. */
typedef enum mxk_reduce {
    MXK_REDUCE_ASSIGN = 0, /* the last update wins */
    MXK_REDUCE_ADD = 1,
    MXK_REDUCE_MUL = 2,
    MXK_REDUCE_MEAN = 3, /* its sum is too wide to wrap or overflow; integers are floored */
    MXK_REDUCE_AMIN = 4,
    MXK_REDUCE_AMAX = 5,
} mxk_reduce;

/* Start from MXK_PUT_PARAMS(axis, reduce). Each flag is 1 or 0, and starts as 1. */
typedef struct mxk_put_params {
    size_t size;
    int32_t axis; /* negative counts from the end */
    mxk_reduce reduce;
    int32_t include_self; /* 0: an element's first update replaces it */
    /* 1, NumPy's rule: off the axis, indices and arr broadcast together, and values to the result.
     * 0, PyTorch's: indices is no larger than values, nor off the axis than arr, and their leading
     * corners are used. Under either, values of rank 0 serves for every update. */
    int32_t broadcast;
    /* For amin and amax. 1: any NaN wins. 0, Paddle's rule: a NaN in place stays, and a NaN update
     * is dropped. */
    int32_t propagate_nan;
    /* 0 lets a GPU apply an element's updates in any order, which is faster. The CPU ignores it. */
    int32_t ordered;
} mxk_put_params;

#define MXK_PUT_PARAMS(axis, reduce) \
    { sizeof(mxk_put_params), (int32_t)(axis), reduce, 1, 1, 1, 1 }

/* Start from MXK_TAKE_PARAMS(axis). The fields are those of a put. */
typedef struct mxk_take_params {
    size_t size;
    int32_t axis;
    int32_t broadcast;
} mxk_take_params;

#define MXK_TAKE_PARAMS(axis) \
    { sizeof(mxk_take_params), (int32_t)(axis), 1 }

/* `values` has arr's dtype, and `out` its dtype and shape. To work in place, pass the same view as
 * arr and as `out`: time and scratch are then proportional to the number of updates, and only the
 * elements that an index names are stored. */
MXK_API mxk_status mxk_put_along_axis(const mxk_context *context, const mxk_tensor *arr,
                                      const mxk_tensor *indices, const mxk_tensor *values,
                                      const mxk_put_params *params, const mxk_tensor *out);

/* `out` has arr's dtype, which is any of whole bytes, and the shape of indices once broadcast. */
MXK_API mxk_status mxk_take_along_axis(const mxk_context *context, const mxk_tensor *arr,
                                       const mxk_tensor *indices, const mxk_take_params *params,
                                       const mxk_tensor *out);

/* Checks the inputs, and fills in a contiguous view with NULL data. Reads no elements. */
MXK_API mxk_status mxk_put_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                            const mxk_tensor *values, const mxk_put_params *params,
                                            mxk_tensor *out);
MXK_API mxk_status mxk_take_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                             const mxk_take_params *params, mxk_tensor *out);

/* The scratch_bytes that the call needs under this context, which is often 0. They depend on
 * shapes, strides and threads. The views need no data. */
MXK_API mxk_status mxk_put_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                              const mxk_tensor *indices, const mxk_tensor *values,
                                              const mxk_put_params *params, const mxk_tensor *out,
                                              size_t *bytes);
MXK_API mxk_status mxk_take_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                               const mxk_tensor *indices,
                                               const mxk_take_params *params, const mxk_tensor *out,
                                               size_t *bytes);

#endif
