/* Each refusal names its cause, and leaves arr and out as they were. */
#include "support/refusals.h"

/* A good call, in place on the memory that a refusal must not touch. */
static mxk_tensor arr, indices, values, out;
static mxk_put_params params;
static mxk_take_params take;
static mxk_context context;
static int64_t index_data[12];

static void reset(void) {
    static const float value_data[12];
    memset(memory, UNWRITTEN, sizeof memory);
    memset(index_data, 0, sizeof index_data);
    arr = out = mxk_matrix(memory + 512, MXK_F32, 2, 3);
    indices = mxk_matrix(index_data, MXK_I64, 2, 3);
    values = mxk_matrix(value_data, MXK_F32, 2, 3);
    params = (mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_MEAN);
    take = (mxk_take_params)MXK_TAKE_PARAMS(0);
    context = (mxk_context)MXK_CONTEXT;
}

#define PUT_REFUSES(change, status, words)                                           \
    (reset(), (change),                                                              \
     REFUSES(mxk_put_along_axis, (&context, &arr, &indices, &values, &params, &out), \
             MXK_ERROR_##status, words))
#define TAKE_REFUSES(change, status, words)                                                    \
    (reset(), out.data = memory, (change),                                                     \
     REFUSES(mxk_take_along_axis, (&context, &arr, &indices, &take, &out), MXK_ERROR_##status, \
             words))

static void reshape(mxk_tensor *tensor, int64_t rows, int64_t columns) {
    *tensor = mxk_matrix(tensor->data, tensor->dtype, rows, columns);
}

TEST(indices_out_of_range) {
    PUT_REFUSES(index_data[5] = 2, INDEX,
                "indices[1, 2] is 2; axis 0 of arr has size 2, so it must be from -2 to 1");
    PUT_REFUSES((index_data[4] = -3, out.data = memory), INDEX, "indices[1, 1] is -3;");
    PUT_REFUSES(index_data[0] = INT64_MIN, INDEX, "indices[0, 0] is -9223372036854775808;");
    PUT_REFUSES(index_data[1] = 1LL << 32, INDEX, "indices[0, 1] is 4294967296;");
    PUT_REFUSES((reshape(&indices, 2, 1), index_data[1] = 7), INDEX, "indices[1, 0] is 7;");
    PUT_REFUSES((arr.shape[0] = out.shape[0] = 0), INDEX, "is 0, but axis 0 of arr is empty");
    TAKE_REFUSES(index_data[5] = 2, INDEX, "indices[1, 2] is 2;");
    /* The first in row-major order, not in memory. */
    TAKE_REFUSES(
        (indices.strides[0] = 1, indices.strides[1] = 2, index_data[1] = 8, index_data[4] = 9),
        INDEX, "indices[0, 2] is 9;");
}

TEST(shapes) {
    PUT_REFUSES((reshape(&indices, 3, 4), reshape(&values, 3, 4)), SHAPE,
                "indices has shape [3, 4] and arr has shape [2, 3]; in dimension 1");
    PUT_REFUSES(
        (reshape(&indices, 3, 4), reshape(&values, 3, 4), params.broadcast = 0), SHAPE,
        "arr has shape [2, 3]; without broadcast, indices must be no larger in dimension 1");
    PUT_REFUSES(
        (reshape(&values, 1, 3), params.broadcast = 0), SHAPE,
        "values has shape [1, 3]; without broadcast, indices must be no larger in dimension 0");
    PUT_REFUSES(reshape(&indices, 2, 2), SHAPE, "the sizes must be equal, or one of them 1");
    PUT_REFUSES(reshape(&values, 2, 4), SHAPE, "[2, 4], which does not broadcast to [2, 3]");
    PUT_REFUSES(reshape(&indices, 1, 3), SHAPE, "[2, 3], which does not broadcast to [1, 3]");
    PUT_REFUSES(indices.rank = 1, SHAPE, "indices has shape [2]; it must have rank 2, as arr has");
    PUT_REFUSES((values.rank = 1, params.broadcast = 0), SHAPE,
                "values has shape [2]; it must have");
    PUT_REFUSES(params.axis = -3, SHAPE, "axis is -3; for arr of rank 2");
    PUT_REFUSES(arr.rank = 0, SHAPE, "arr has rank 0");
    PUT_REFUSES(reshape(&out, 3, 2), SHAPE, "out has shape [3, 2]; it must be [2, 3]");
    PUT_REFUSES((reshape(&arr, 1, 1LL << 40), reshape(&indices, 1LL << 40, 1)), OVERFLOW,
                "indices, once broadcast, has shape");
    TAKE_REFUSES(reshape(&indices, 4, 1), SHAPE, "out has shape [2, 3]; it must be [4, 3]");
    TAKE_REFUSES((reshape(&arr, 2, 1), take.broadcast = 0), SHAPE, "no larger in dimension 1");
}

TEST(dtypes_and_parameters) {
    PUT_REFUSES(indices.dtype = MXK_U32, DTYPE,
                "indices has dtype uint32; it must be int32 or int64");
    PUT_REFUSES(values.dtype = MXK_I32, DTYPE, "values has dtype int32; it must be f32, as arr is");
    PUT_REFUSES(out.dtype = MXK_BITS32, DTYPE, "out has dtype bits32; it must be f32");
    PUT_REFUSES(arr.dtype = MXK_BOOL, DTYPE, "arr has dtype bool, which can only be assigned");
    TAKE_REFUSES(arr.dtype = MXK_E2M1, DTYPE, "arr has dtype e2m1, of half a byte");
    PUT_REFUSES(params.reduce = (mxk_reduce)6, VALUE, "reduce is 6");
    PUT_REFUSES(params.include_self = 2, VALUE, "include_self is 2");
    PUT_REFUSES(params.propagate_nan = -1, VALUE, "propagate_nan is -1");
    PUT_REFUSES(params.ordered = 2, VALUE, "ordered is 2");
    PUT_REFUSES(params.size = 0, VALUE, "MXK_PUT_PARAMS");
    TAKE_REFUSES(take.broadcast = 2, VALUE, "broadcast is 2");
    PUT_REFUSES(indices.data = NULL, NULL, "indices->data is NULL");
    PUT_REFUSES(values.device.type = MXK_DEVICE_CUDA, DEVICE, "values is on cuda:0");
    REFUSES(mxk_put_along_axis, (NULL, &arr, &indices, NULL, &params, &out), MXK_ERROR_NULL,
            "values is NULL");
    REFUSES(mxk_take_along_axis_infer, (&arr, &indices, &take, NULL), MXK_ERROR_NULL,
            "out is NULL");
    REFUSES(mxk_take_along_axis_scratch, (NULL, &arr, &indices, &take, &out, NULL), MXK_ERROR_NULL,
            "bytes is NULL");
}

TEST(overlap) {
    PUT_REFUSES(values.data = out.data, OVERLAP,
                "out overlaps values; to work in place, pass a copy of values");
    PUT_REFUSES(indices.data = memory + 512 - 40, OVERLAP, "out overlaps indices");
    PUT_REFUSES(out.data = memory + 516, OVERLAP, "unless it is the very same view as arr");
    PUT_REFUSES((arr.strides[0] = out.strides[0] = 0), OVERLAP, "its own elements may overlap");
    PUT_REFUSES((arr.strides[0] = out.strides[0] = 2), OVERLAP, "its own elements may overlap");
    TAKE_REFUSES(out = arr, OVERLAP, "out overlaps arr; an output needs its own memory");
    TAKE_REFUSES(out.strides[1] = 0, OVERLAP, "its own elements may overlap");
}

TEST(scratch) {
    size_t bytes;
    reset();
    arr.data = out.data = indices.data = values.data = NULL;
    assert_ok(mxk_put_along_axis_scratch(NULL, &arr, &indices, &values, &params, &out, &bytes));
    PUT_REFUSES((context.scratch = memory + 1024, context.scratch_bytes = bytes - 1), MEMORY,
                "this call needs");
    PUT_REFUSES((context.scratch = memory, context.scratch_bytes = 513), OVERLAP,
                "context->scratch overlaps arr");
    PUT_REFUSES((context.scratch = memory, context.scratch_bytes = SIZE_MAX), VALUE,
                "no real size");
    reset();
    arr.strides[1] = INT64_MIN;
    REFUSES(mxk_take_along_axis_scratch, (NULL, &arr, &indices, &take, &out, &bytes),
            MXK_ERROR_OVERFLOW, "arr has a shape and strides that overflow");
}

TEST(broadcasting) {
    reset();
    mxk_tensor tensors[] = {mxk_matrix(NULL, MXK_F32, 4, 1), mxk_vector(NULL, MXK_U8, 0),
                            mxk_vector(NULL, MXK_F32, 1), mxk_matrix(NULL, MXK_F32, 4, 2)};
    mxk_tensor *views = (void *)(memory + -(uintptr_t)memory % 8);
    REFUSES(
        mxk_broadcast_tensors, (tensors, 4, views), MXK_ERROR_SHAPE,
        "tensors[1] has shape [0] and tensors[3] has shape [4, 2]; in dimension -1, sizes 0 and 2");
    tensors[2].dtype = MXK_E2M1;
    REFUSES(mxk_broadcast_copy_infer, (tensors, 3, views), MXK_ERROR_DTYPE, "tensors[2] has dtype");
    tensors[0].shape[0] = tensors[1].shape[0] = 1LL << 40;
    REFUSES(mxk_broadcast_tensors, (tensors, 2, views), MXK_ERROR_OVERFLOW, "the result has shape");
    REFUSES(mxk_broadcast_tensors, (tensors, -1, views), MXK_ERROR_VALUE, "count is -1");
    REFUSES(mxk_broadcast_tensors, (tensors, 1, NULL), MXK_ERROR_NULL, "views is NULL");
    assert_ok(mxk_broadcast_tensors(NULL, 0, NULL));

    REFUSES(mxk_broadcast_copy, (NULL, &indices, &out), MXK_ERROR_DTYPE, "it must be int64");
    REFUSES(mxk_broadcast_copy, (NULL, &arr, &out), MXK_ERROR_OVERLAP, "out overlaps x");
    out.shape[0] = 1;
    REFUSES(mxk_broadcast_copy, (NULL, &values, &out), MXK_ERROR_SHAPE,
            "x has shape [2, 3], which does not broadcast to [1, 3], that of out");
}

TEST_MAIN(RUN(indices_out_of_range), RUN(shapes), RUN(dtypes_and_parameters), RUN(overlap),
          RUN(scratch), RUN(broadcasting))
