/* Bad arguments get a status and a message that names the cause, and nothing is written. */
#include <math.h>

#include "support/refusals.h"

/* A valid call with every tensor, which each check spoils in one way. */
static mxk_tensor x, residual, bias, weight, norm_bias, out, sum, stats, scales, global;
static mxk_norm_params params;
static mxk_static_quant_params fixed;
static mxk_mx_params mx;
static float global_value;

typedef enum kind { VALUES, INT8, E4M3, MXFP8, NVFP4 } kind;

static void reset(kind output) {
    memset(memory, UNWRITTEN, sizeof memory);
    x = mxk_matrix(memory, MXK_BF16, 4, 32);
    residual = mxk_matrix(memory + 512, MXK_BF16, 4, 32);
    sum = mxk_matrix(memory + 1024, MXK_BF16, 4, 32);
    bias = weight = norm_bias = mxk_vector(memory + 1536, MXK_BF16, 32);
    global_value = 1;
    global = mxk_vector(&global_value, MXK_F32, 1);
    fixed = output == INT8 ? (mxk_static_quant_params)MXK_STATIC_I8_PARAMS(1)
                           : (mxk_static_quant_params)MXK_STATIC_E4M3_PARAMS(1);
    mx = output == NVFP4 ? (mxk_mx_params)MXK_NVFP4_PARAMS : (mxk_mx_params)MXK_MX_PARAMS(MXK_E4M3);
    if (output == NVFP4) mx.global_scale = &global;

    params = (mxk_norm_params)MXK_NORM_PARAMS(1e-5F);
    params.residual = &residual;
    params.bias = &bias;
    params.weight = &weight;
    params.norm_bias = &norm_bias;
    params.residual_out = &sum;
    params.inv_std = &stats;
    if (output == INT8 || output == E4M3) params.static_quant = &fixed;
    if (output >= MXFP8) params.mx_quant = &mx, params.scales = &scales;
    assert_ok(mxk_rms_norm_infer(&x, &params, &out, &scales, &stats));
    out.data = memory + 2048;
    stats.data = memory + 2560;
    scales.data = memory + 3072;
}

#define ONE(norm, output, spoil, status, words) \
    (reset(output), (spoil), REFUSES(norm, (NULL, &x, &params, &out), status, words))
#define BOTH(output, spoil, status, words)            \
    (ONE(mxk_rms_norm, output, spoil, status, words), \
     ONE(mxk_layer_norm, output, spoil, status, words))

TEST(the_unspoiled_calls_work) {
    for (kind output = VALUES; output <= NVFP4; output++) {
        reset(output);
        assert_ok(mxk_rms_norm(NULL, &x, &params, &out));
        assert_ok(mxk_layer_norm(NULL, &x, &params, &out));
    }
}

TEST(null_pointers) {
    reset(VALUES);
    REFUSES(mxk_rms_norm, (NULL, NULL, &params, &out), MXK_ERROR_NULL, "x is NULL");
    REFUSES(mxk_rms_norm, (NULL, &x, NULL, &out), MXK_ERROR_NULL, "params is NULL");
    REFUSES(mxk_layer_norm, (NULL, &x, &params, NULL), MXK_ERROR_NULL, "out is NULL");
    REFUSES(mxk_layer_norm_infer, (&x, &params, NULL, NULL, NULL), MXK_ERROR_NULL, "out is NULL");
    BOTH(VALUES, weight.data = NULL, MXK_ERROR_NULL, "weight->data is NULL");
    BOTH(MXFP8, params.scales = NULL, MXK_ERROR_NULL, "scales is NULL");
    BOTH(NVFP4, mx.global_scale = NULL, MXK_ERROR_NULL, "global_scale is missing");
}

TEST(numbers) {
    BOTH(VALUES, params.size = 8, MXK_ERROR_VALUE, "MXK_NORM_PARAMS");
    BOTH(VALUES, params.epsilon = -1e-9F, MXK_ERROR_VALUE, "epsilon is -1e-09");
    BOTH(VALUES, params.epsilon = NAN, MXK_ERROR_VALUE, "epsilon is nan");
    BOTH(VALUES, params.epsilon = INFINITY, MXK_ERROR_VALUE, "epsilon is inf");
    BOTH(VALUES, params.residual_alpha = NAN, MXK_ERROR_VALUE, "residual_alpha is nan");
    BOTH(VALUES, params.weight_offset = -INFINITY, MXK_ERROR_VALUE, "weight_offset is -inf");
    BOTH(VALUES, (params.weight = NULL, params.weight_offset = 5), MXK_ERROR_VALUE,
         "weight_offset is 5, but there is no weight");
    BOTH(VALUES, params.sum_order = 3, MXK_ERROR_VALUE, "sum_order is 3");
    BOTH(VALUES, params.round_before_weight = 2, MXK_ERROR_VALUE, "round_before_weight is 2");
    BOTH(VALUES, params.begin_axis = 2, MXK_ERROR_SHAPE, "begin_axis is 2");
    BOTH(VALUES, params.begin_axis = -3, MXK_ERROR_SHAPE, "from -2 to 1");
}

TEST(quantisers) {
    BOTH(INT8, fixed.size = 0, MXK_ERROR_VALUE, "static_quant->size is 0");
    BOTH(INT8, fixed.element = MXK_E5M2, MXK_ERROR_DTYPE, "needs int8 or e4m3");
    BOTH(INT8, fixed.scale = 0, MXK_ERROR_VALUE, "scale is 0");
    BOTH(E4M3, fixed.scale = NAN, MXK_ERROR_VALUE, "scale is nan");
    BOTH(INT8, fixed.multiplier = -1, MXK_ERROR_VALUE, "multiplier is -1");
    BOTH(INT8, (fixed.min = 5, fixed.max = 4), MXK_ERROR_VALUE, "inverted: min is 5, and max is 4");
    BOTH(INT8, fixed.max = 128, MXK_ERROR_VALUE, "max is 128");
    BOTH(INT8, fixed.min = -3.5F, MXK_ERROR_VALUE, "whole number");
    BOTH(E4M3, fixed.min = NAN, MXK_ERROR_VALUE, "from -448 to 448");
    BOTH(INT8, fixed.rounding = MXK_ROUNDING_FLOOR, MXK_ERROR_VALUE, "rint or round");
    BOTH(E4M3, fixed.rounding = MXK_ROUNDING_ROUND, MXK_ERROR_VALUE, "rint for e4m3");
    BOTH(MXFP8, params.static_quant = &fixed, MXK_ERROR_VALUE, "both given");
    BOTH(MXFP8, mx.axis = 0, MXK_ERROR_VALUE, "along the last axis");
    BOTH(MXFP8, mx.block_size = 48, MXK_ERROR_VALUE, "block_size is 48");
    BOTH(NVFP4, global_value = 0, MXK_ERROR_VALUE, "global_scale is 0");
    BOTH(VALUES, params.scales = &stats, MXK_ERROR_VALUE, "mx_quant is not");
}

TEST(dtypes_and_shapes) {
    BOTH(VALUES, x.dtype = MXK_I8, MXK_ERROR_DTYPE, "x has dtype int8");
    BOTH(VALUES, x.rank = 0, MXK_ERROR_SHAPE, "rank 0");
    BOTH(VALUES, weight.dtype = MXK_F16, MXK_ERROR_DTYPE,
         "weight has dtype f16; it must be bf16, as x is, or f32");
    BOTH(VALUES, weight.shape[0] = 31, MXK_ERROR_SHAPE, "weight has shape [31]; it must be [32]");
    BOTH(VALUES, bias = mxk_matrix(bias.data, MXK_BF16, 32, 2), MXK_ERROR_SHAPE,
         "bias has shape [32, 2]");
    BOTH(VALUES, norm_bias.rank = 0, MXK_ERROR_SHAPE, "norm_bias has shape []");
    BOTH(VALUES, params.begin_axis = 0, MXK_ERROR_SHAPE, "[128] or [4, 32]");
    BOTH(VALUES, residual.dtype = MXK_F32, MXK_ERROR_DTYPE, "residual has dtype f32");
    BOTH(VALUES, residual.shape[0] = 1, MXK_ERROR_SHAPE, "residual has shape [1, 32]");
    BOTH(VALUES, sum.dtype = MXK_F16, MXK_ERROR_DTYPE, "residual_out has dtype f16");
    BOTH(VALUES, stats.shape[0] = 3, MXK_ERROR_SHAPE, "inv_std has shape [3]");
    BOTH(INT8, out.dtype = MXK_BF16, MXK_ERROR_DTYPE, "out has dtype bf16; it must be int8");
    BOTH(MXFP8, scales.shape[1] = 2, MXK_ERROR_SHAPE, "scales has shape [4, 2]");
    ONE(mxk_rms_norm, VALUES, params.mean = &stats, MXK_ERROR_VALUE, "only LayerNorm");
    BOTH(VALUES, bias.device.type = MXK_DEVICE_CUDA, MXK_ERROR_DEVICE, "bias is on cuda:0");
}

TEST(memory_that_is_shared) {
    BOTH(VALUES, out.data = memory + 2, MXK_ERROR_OVERLAP, "out overlaps x");
    BOTH(VALUES, (out = x, out.strides[0] = 1, out.strides[1] = 4), MXK_ERROR_OVERLAP,
         "the very same view");
    BOTH(VALUES, out = residual, MXK_ERROR_OVERLAP, "out overlaps residual");
    BOTH(VALUES, sum = x, MXK_ERROR_OVERLAP, "residual_out overlaps x");
    BOTH(VALUES, sum = out, MXK_ERROR_OVERLAP, "residual_out overlaps out");
    BOTH(VALUES, out = residual = x, MXK_ERROR_OVERLAP, "out overlaps residual");
    BOTH(VALUES, weight.data = out.data, MXK_ERROR_OVERLAP, "out overlaps weight");
    BOTH(VALUES, stats.data = x.data, MXK_ERROR_OVERLAP, "inv_std overlaps x");
    BOTH(INT8, out.data = x.data, MXK_ERROR_OVERLAP, "out overlaps x");
    ONE(mxk_layer_norm, VALUES, params.mean = &stats, MXK_ERROR_OVERLAP, "inv_std overlaps mean");
    BOTH(VALUES, (x.strides[0] = 0, out = x), MXK_ERROR_OVERLAP, "its own elements");
    BOTH(VALUES, sum.strides[0] = 31, MXK_ERROR_OVERLAP, "its own elements");
    BOTH(VALUES, sum.strides[0] = -1, MXK_ERROR_OVERLAP, "its own elements");
    BOTH(INT8, out.strides[0] = 64, MXK_ERROR_STRIDED, "out is strided");
    BOTH(MXFP8, out.strides[0] = 64, MXK_ERROR_STRIDED, "out is strided");
    BOTH(VALUES, stats.strides[0] = 2, MXK_ERROR_STRIDED, "inv_std is strided");
}

TEST_MAIN(RUN(the_unspoiled_calls_work), RUN(null_pointers), RUN(numbers), RUN(quantisers),
          RUN(dtypes_and_shapes), RUN(memory_that_is_shared))
