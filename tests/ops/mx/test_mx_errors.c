/* Bad arguments get a status and a message that names the cause, and nothing is written. */
#include <math.h>

#include "support/refusals.h"

/* A valid call in both directions, which each check spoils in one way. */
static mxk_tensor x, data, scales, global;
static mxk_mx_params params;
static mxk_context context;
static float global_value;

static void reset(mxk_mx_params valid) {
    params = valid;
    context = (mxk_context)MXK_CONTEXT;
    global_value = 1;
    global = mxk_vector(&global_value, MXK_F32, 1);
    if (params.scale_rule == MXK_SCALE_NVFP4) params.global_scale = &global;
    memset(memory, UNWRITTEN, sizeof memory);
    x = mxk_matrix(memory, MXK_F32, 4, 64);
    assert_ok(mxk_mx_quantize_infer(&x, &params, &data, &scales));
    data.data = memory + 2048;
    scales.data = memory + 3072;
}

#define MXFP8 ((mxk_mx_params)MXK_MX_PARAMS(MXK_E4M3))
#define MXFP4 ((mxk_mx_params)MXK_MX_PARAMS(MXK_E2M1))
#define NVFP4 ((mxk_mx_params)MXK_NVFP4_PARAMS)

#define QUANTIZE(valid, spoil, status, words) \
    (reset(valid), (spoil),                   \
     REFUSES(mxk_mx_quantize, (&context, &x, &params, &data, &scales), status, words))
#define DEQUANTIZE(valid, spoil, status, words) \
    (reset(valid), (spoil),                     \
     REFUSES(mxk_mx_dequantize, (&context, &data, &scales, &params, &x), status, words))
#define BOTH(valid, spoil, status, words) \
    (QUANTIZE(valid, spoil, status, words), DEQUANTIZE(valid, spoil, status, words))

TEST(the_unspoiled_calls_work) {
    const mxk_mx_params valid[] = {MXK_MX_PARAMS(MXK_E4M3), MXK_MX_PARAMS(MXK_E2M1),
                                   MXK_NVFP4_PARAMS};
    for (int i = 0; i < COUNT(valid); i++) {
        reset(valid[i]);
        assert_ok(mxk_mx_quantize(&context, &x, &params, &data, &scales));
        assert_ok(mxk_mx_dequantize(&context, &data, &scales, &params, &x));
    }
}

TEST(null_pointers) {
    reset(MXFP8);
    REFUSES(mxk_mx_quantize, (NULL, NULL, &params, &data, &scales), MXK_ERROR_NULL, "x is NULL");
    REFUSES(mxk_mx_quantize, (NULL, &x, NULL, &data, &scales), MXK_ERROR_NULL, "params is NULL");
    REFUSES(mxk_mx_quantize, (NULL, &x, &params, NULL, &scales), MXK_ERROR_NULL, "data is NULL");
    REFUSES(mxk_mx_quantize, (NULL, &x, &params, &data, NULL), MXK_ERROR_NULL, "scales is NULL");
    REFUSES(mxk_mx_quantize_infer, (&x, &params, NULL, &scales), MXK_ERROR_NULL, "data is NULL");
    REFUSES(mxk_mx_quantize_infer, (&x, &params, &data, NULL), MXK_ERROR_NULL, "scales is NULL");
    REFUSES(mxk_mx_dequantize, (NULL, NULL, &scales, &params, &x), MXK_ERROR_NULL, "data is NULL");
    REFUSES(mxk_mx_dequantize, (NULL, &data, NULL, &params, &x), MXK_ERROR_NULL, "scales is NULL");
    REFUSES(mxk_mx_dequantize, (NULL, &data, &scales, &params, NULL), MXK_ERROR_NULL,
            "out is NULL");
    REFUSES(mxk_mx_dequantize_infer, (&data, &scales, &params, MXK_F32, NULL), MXK_ERROR_NULL,
            "out is NULL");
    QUANTIZE(MXFP8, x.data = NULL, MXK_ERROR_NULL, "x->data is NULL");
    BOTH(MXFP8, data.data = NULL, MXK_ERROR_NULL, "data->data is NULL");
    BOTH(MXFP8, scales.data = NULL, MXK_ERROR_NULL, "scales->data is NULL");
}

TEST(dtypes) {
    QUANTIZE(MXFP8, x.dtype = MXK_U8, MXK_ERROR_DTYPE,
             "x has dtype uint8; it must be f32, f16 or bf16");
    QUANTIZE(MXFP8, x.dtype = (mxk_dtype)99, MXK_ERROR_DTYPE, "x has dtype 99");
    QUANTIZE(MXFP8, x = (mxk_tensor){0}, MXK_ERROR_DTYPE, "x has dtype 0");
    DEQUANTIZE(MXFP8, x.dtype = MXK_E4M3, MXK_ERROR_DTYPE, "out has dtype e4m3");
    BOTH(MXFP8, data.dtype = MXK_E5M2, MXK_ERROR_DTYPE, "data has dtype e5m2");
    BOTH(MXFP8, scales.dtype = MXK_U8, MXK_ERROR_DTYPE, "scales has dtype uint8; it must be e8m0");
    BOTH(NVFP4, scales.dtype = MXK_E8M0, MXK_ERROR_DTYPE, "it must be e4m3");
    BOTH(MXFP8, params.element = MXK_F16, MXK_ERROR_DTYPE, "element is f16");
}

TEST(shapes_and_axes) {
    BOTH(MXFP8, params.axis = 2, MXK_ERROR_SHAPE, "from -2 to 1");
    BOTH(MXFP8, params.axis = INT32_MIN, MXK_ERROR_SHAPE, "axis is -2147483648");
    QUANTIZE(MXFP8, x.rank = 0, MXK_ERROR_SHAPE, "x has rank 0");
    QUANTIZE(MXFP8, x.rank = 11, MXK_ERROR_SHAPE, "x has rank 11");
    QUANTIZE(MXFP8, x = mxk_contiguous(memory, MXK_F32, 2, NULL), MXK_ERROR_SHAPE, "x has rank -1");
    QUANTIZE(MXFP8, x.shape[0] = -4, MXK_ERROR_SHAPE, "[-4, 64], with a negative dimension");
    QUANTIZE(MXFP8, data.shape[1] = 32, MXK_ERROR_SHAPE,
             "data has shape [4, 32]; it must be [4, 64]");
    DEQUANTIZE(MXFP8, x.rank = 1, MXK_ERROR_SHAPE, "out has shape [4]; it must be [4, 64]");
    BOTH(MXFP8, params.scale_layout = MXK_SCALE_LAYOUT_PAIRED, MXK_ERROR_SHAPE,
         "[4, 2]; it must be [4, 1, 2]");
    BOTH(MXFP4, x.shape[1] = data.shape[1] = 63, MXK_ERROR_SHAPE, "63; FP4 packs pairs");
    const int64_t ones[MXK_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    QUANTIZE(MXFP8,
             (x = mxk_contiguous(memory, MXK_F32, MXK_MAX_RANK, ones),
              params.scale_layout = MXK_SCALE_LAYOUT_PAIRED),
             MXK_ERROR_SHAPE, "the most is 9");
}

TEST(sizes_that_overflow) {
    QUANTIZE(MXFP8, x.shape[0] = INT64_MAX, MXK_ERROR_OVERFLOW,
             "x has shape [9223372036854775807, 64]");
    QUANTIZE(MXFP8, x.shape[0] = x.shape[1] = INT64_C(1) << 32, MXK_ERROR_OVERFLOW, "overflows");
    QUANTIZE(MXFP8, (x.shape[0] = 0, x.shape[1] = INT64_MAX), MXK_ERROR_OVERFLOW, "overflows");
    QUANTIZE(MXFP8,
             (x = mxk_vector(memory, MXK_F32, INT64_C(1) << 56),
              params.scale_layout = MXK_SCALE_LAYOUT_SWIZZLED),
             MXK_ERROR_OVERFLOW, "scales has shape");
    QUANTIZE(MXFP8, x.strides[0] = INT64_MAX, MXK_ERROR_OVERFLOW, "x has a shape and strides");
    QUANTIZE(MXFP8, x.strides[1] = INT64_MIN, MXK_ERROR_OVERFLOW, "x has a shape and strides");
    QUANTIZE(MXFP8, x.strides[0] = -(INT64_C(1) << 54), MXK_ERROR_OVERFLOW, "overflow an address");
    DEQUANTIZE(MXFP8, scales.strides[0] = INT64_MIN / 2, MXK_ERROR_OVERFLOW,
               "scales has a shape and strides");
}

TEST(a_dimension_of_one_may_have_any_stride) {
    reset(MXFP8);
    x.shape[0] = data.shape[0] = scales.shape[0] = 1;
    x.strides[0] = data.strides[0] = scales.strides[0] = INT64_MIN;
    assert_ok(mxk_mx_quantize(NULL, &x, &params, &data, &scales));
    assert_ok(mxk_mx_dequantize(NULL, &data, &scales, &params, &x));
}

TEST(strided_or_overlapping_outputs) {
    QUANTIZE(MXFP8, data.strides[0] = 65, MXK_ERROR_STRIDED, "data is strided");
    QUANTIZE(MXFP8, scales.strides[1] = 0, MXK_ERROR_STRIDED, "scales is strided");
    DEQUANTIZE(MXFP8, x.strides[0] = 96, MXK_ERROR_STRIDED, "out is strided");
    BOTH(MXFP8, data.data = memory + 1023, MXK_ERROR_OVERLAP, "overlaps");
    QUANTIZE(MXFP8, scales.data = memory, MXK_ERROR_OVERLAP, "scales overlaps x");
    DEQUANTIZE(MXFP8, scales.data = memory, MXK_ERROR_OVERLAP, "out overlaps scales");
    QUANTIZE(MXFP4, scales.data = memory + 2048 + 127, MXK_ERROR_OVERLAP, "scales overlaps data");
    QUANTIZE(MXFP8, (x.data = memory + 2560, x.strides[0] = -65), MXK_ERROR_OVERLAP,
             "data overlaps x");
    QUANTIZE(NVFP4, params.global_scale_out = &global, MXK_ERROR_OVERLAP,
             "global_scale_out overlaps global_scale");

    reset(MXFP4); /* touching is not overlapping */
    data.data = memory + 1024;
    scales.data = memory + 1024 + 128;
    assert_ok(mxk_mx_quantize(NULL, &x, &params, &data, &scales));
}

TEST(parameters) {
    static const int blocks[] = {0, -32, 8, 48, 1056};
    for (int i = 0; i < COUNT(blocks); i++)
        BOTH(MXFP8, params.block_size = blocks[i], MXK_ERROR_VALUE, "a multiple of 32 up to 1024");
    BOTH(MXFP8, params.scale_rule = (mxk_scale_rule)99, MXK_ERROR_VALUE, "scale_rule is 99");
    BOTH(MXFP8, params.rounding = (mxk_rounding)-1, MXK_ERROR_VALUE, "rounding is -1");
    BOTH(MXFP8, params.scale_layout = (mxk_scale_layout)3, MXK_ERROR_VALUE, "scale_layout is 3");
    BOTH(MXFP8, (params.scale_rule = MXK_SCALE_MSE, params.rounding = MXK_ROUNDING_FLOOR),
         MXK_ERROR_VALUE, "needs rint or round");
    BOTH(MXFP8, params.scale_rule = MXK_SCALE_CANN_ALG2, MXK_ERROR_VALUE, "needs e2m1");
    BOTH(NVFP4, params.block_size = 32, MXK_ERROR_VALUE, "NVFP4 needs 16");
    BOTH(MXFP8, params.dst_type_max = 6, MXK_ERROR_VALUE, "dst_type_max is 6");
    BOTH(MXFP8, params.max_low_bound = 1, MXK_ERROR_VALUE, "max_low_bound is 1");
    const float bad[] = {-1, NAN, INFINITY};
    for (int i = 0; i < COUNT(bad); i++) {
        BOTH(MXFP4, (params.scale_rule = MXK_SCALE_CANN_ALG2, params.dst_type_max = bad[i]),
             MXK_ERROR_VALUE, "dst_type_max");
        BOTH(MXFP8, (params.scale_rule = MXK_SCALE_CANN_ALG1, params.max_low_bound = bad[i]),
             MXK_ERROR_VALUE, "max_low_bound");
    }
    BOTH(MXFP8, params.size = 0, MXK_ERROR_VALUE, "initialise the struct with MXK_MX_PARAMS");
    BOTH(MXFP8, data.flags = 1, MXK_ERROR_VALUE, "flags");
    BOTH(MXFP8, context.threads = -1, MXK_ERROR_VALUE, "threads is -1");
    BOTH(MXFP8, context.max_isa = (mxk_isa)42, MXK_ERROR_VALUE, "max_isa is 42");
    BOTH(MXFP8, context.size = SIZE_MAX, MXK_ERROR_VALUE, "MXK_CONTEXT");
}

TEST(global_scales) {
    const float bad[] = {0, -1, NAN, INFINITY, 1e-40F};
    for (int i = 0; i < COUNT(bad); i++)
        BOTH(NVFP4, global_value = bad[i], MXK_ERROR_VALUE, "a positive normal number");
    BOTH(NVFP4, params.global_scale = NULL, MXK_ERROR_NULL, "global_scale");
    BOTH(NVFP4, global.dtype = MXK_BF16, MXK_ERROR_DTYPE, "global_scale has dtype bf16");
    BOTH(NVFP4, global.shape[0] = 2, MXK_ERROR_SHAPE, "one element");
    BOTH(MXFP4, params.global_scale = &global, MXK_ERROR_VALUE, "only MXK_SCALE_NVFP4");
}

TEST(devices) {
    BOTH(MXFP8, scales.device.type = MXK_DEVICE_CUDA, MXK_ERROR_DEVICE, "scales is on cuda:0");
    BOTH(MXFP8, x.device.type = data.device.type = scales.device.type = MXK_DEVICE_CUDA,
         MXK_ERROR_UNSUPPORTED, "f32 tensors on device cuda");
}

TEST(a_failed_infer_leaves_its_outputs) {
    reset(MXFP8);
    const mxk_tensor before = data;
    params.axis = 5;
    REFUSES(mxk_mx_quantize_infer, (&x, &params, &data, &scales), MXK_ERROR_SHAPE, "axis is 5");
    assert_memory_equal(&data, &before, sizeof data);
}

TEST_MAIN(RUN(the_unspoiled_calls_work), RUN(null_pointers), RUN(dtypes), RUN(shapes_and_axes),
          RUN(sizes_that_overflow), RUN(a_dimension_of_one_may_have_any_stride),
          RUN(strided_or_overlapping_outputs), RUN(parameters), RUN(global_scales), RUN(devices),
          RUN(a_failed_infer_leaves_its_outputs))
