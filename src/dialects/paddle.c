/* Paddle's ops, as of 3.3. The norms follow its GPU kernels, since only those are complete. */
#include "core/broadcast.h"
#include "core/tensor.h"
#include "dialects/dialects.h"
#include "ops/norm/norm.h"

/* Indexing. `broadcast` is an argument of the Python function, which expands the operands before
 * the op sees them. So here it is off unless it is asked for. */

enum { REDUCE = MXK_SLOT_VALUES + 1, INCLUDE_SELF, PUT_BROADCAST };
enum { TAKE_BROADCAST = MXK_SLOT_OUT + 1 };

#define INDEXING_SLOTS                                                               \
    {"arr", "Input", MXK_IN(MXK_WHOLE_BYTE_DTYPES)},                                 \
        {"indices", "Index", MXK_IN(MXK_INDEX_DTYPES)}, {"axis", "Axis", MXK_INT}, { \
        "out", "Result", MXK_OUT(MXK_WHOLE_BYTE_DTYPES)                              \
    }

static const mxk_slot put_slots[] = {
    INDEXING_SLOTS,
    {"values", "Value", MXK_IN(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_OR_NUMBER},
    {"reduce", "Reduce", MXK_CHOICE(mxk_reduce_choices), MXK_OR(MXK_REDUCE_ASSIGN)},
    {"include_self", "Include_self", MXK_FLAG_OR(1)},
    {"broadcast", MXK_FLAG_OR(0)},
};
static const mxk_slot take_slots[] = {INDEXING_SLOTS, {"broadcast", MXK_FLAG_OR(0)}};

static const mxk_slot broadcast_slots[] = {
    {"input", "X", MXK_IN(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_LIST},
    {"out", "Out", MXK_OUT(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_LIST},
};

/* Indices are expanded only if they are no larger than arr in any dimension, the axis included.
 * Otherwise they stay as they are, and the values alone are expanded. */
static mxk_status broadcast_put(mxk_mapping *m, mxk_put_params *params) {
    const mxk_tensor *arr = mxk_tensor_in(m, MXK_SLOT_ARR);
    const mxk_tensor *indices = mxk_tensor_in(m, MXK_SLOT_INDICES);
    params->broadcast = 1;
    for (int d = 0; d < arr->rank; d++) params->broadcast &= indices->shape[d] <= arr->shape[d];
    if (params->broadcast) return MXK_OK;
    mxk_tensor *values = mxk_edit(m, MXK_INDEX_VALUES);
    MXK_TRY(mxk_check_expands("values", values, "indices", indices));
    mxk_expand(values, indices, values);
    return MXK_OK;
}

static mxk_status map_put(mxk_mapping *m) {
    const mxk_tensor *arr = mxk_tensor_in(m, MXK_SLOT_ARR);
    const mxk_tensor *indices = mxk_tensor_in(m, MXK_SLOT_INDICES);
    mxk_put_params *params = mxk_map_indexing(m, &mxk_op_put_along_axis);
    params->reduce = (mxk_reduce)mxk_int_in(m, REDUCE);
    params->include_self = mxk_int_in(m, INCLUDE_SELF);
    params->propagate_nan = 0;
    mxk_index_options_of(m)->arithmetic = MXK_ARITHMETIC_IN_DTYPE;
    MXK_TRY(mxk_route_scalar(m, MXK_SLOT_VALUES, MXK_INDEX_VALUES, arr, MXK_CAST_WRAPPING));
    if (indices->rank != arr->rank) return MXK_OK; /* for the op to refuse */
    if (mxk_numel(indices) > 0)
        return mxk_int_in(m, PUT_BROADCAST) ? broadcast_put(m, params) : MXK_OK;
    mxk_drop_updates(m);
    return MXK_OK;
}

static mxk_status map_take(mxk_mapping *m) {
    mxk_map_indexing(m, &mxk_op_take_along_axis)->broadcast = mxk_int_in(m, TAKE_BROADCAST);
    return MXK_OK;
}

static mxk_status map_broadcast(mxk_mapping *m) {
    const mxk_tensor *inputs = mxk_tensor_in(m, 0);
    MXK_TRY(mxk_map_broadcast(m));
    for (int i = 1; m->index == 0 && i < m->arguments.step_count; i++)
        if (inputs[i].dtype != inputs->dtype)
            return MXK_FAIL(MXK_ERROR_DTYPE, "%s[%d] has dtype %s; it must be %s, as the first has",
                            mxk_name_of(m, 0), i, mxk_dtype_name(inputs[i].dtype),
                            mxk_dtype_name(inputs->dtype));
    return MXK_OK;
}

/* The norms. */

enum {
    X,
    BIAS,
    RESIDUAL,
    NORM_WEIGHT,
    NORM_BIAS,
    EPSILON,
    BEGIN_NORM_AXIS,
    QUANT_SCALE,
    QUANT_ROUND_TYPE,
    QUANT_MAX_BOUND,
    QUANT_MIN_BOUND,
    OUT,
    RESIDUAL_OUT,
    INV_VAR, /* RMSNorm's last, where LayerNorm has the next three */
    MEAN = INV_VAR,
    VARIANCE,
    RESIDUAL_ALPHA,
};

// clang-format off
#define NORM_SLOTS(weight_flags)                                                 \
    {"x", MXK_IN(MXK_FLOAT_DTYPES)},                                             \
    {"bias", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},                            \
    {"residual", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},                        \
    {"norm_weight", MXK_IN(MXK_FLOAT_DTYPES), .flags = (weight_flags)},          \
    {"norm_bias", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},                       \
    {"epsilon", MXK_FLOAT},                                                      \
    {"begin_norm_axis", MXK_INT, MXK_OR(1)},                                     \
    {"quant_scale", MXK_FLOAT, MXK_OR(-1)},                                      \
    {"quant_round_type", MXK_INT, MXK_OR(0)},                                    \
    {"quant_max_bound", MXK_FLOAT, MXK_OR(0)},                                   \
    {"quant_min_bound", MXK_FLOAT, MXK_OR(0)},                                   \
    {"out", MXK_FLOATS_OUT_OR(MXK_DTYPE(MXK_I8) | MXK_DTYPE(MXK_E4M3))},           \
    {"residual_out", MXK_OUT(MXK_FLOAT_DTYPES), MXK_IF_GIVEN}
// clang-format on

static const mxk_slot rms_slots[] = {
    NORM_SLOTS(0),
    {"inv_var", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
};
static const mxk_slot layer_slots[] = {
    NORM_SLOTS(MXK_OPTIONAL),
    {"mean", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
    {"variance", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
    {"residual_alpha", MXK_FLOAT, MXK_OR(1)},
};

/* The upper bound chooses the dtype, and quant_scale is 1 / absmax, not a step. */
static mxk_status map_quant(const mxk_mapping *m, mxk_norm_options *options) {
    const float scale = mxk_float_in(m, QUANT_SCALE);
    const float max = mxk_float_in(m, QUANT_MAX_BOUND), min = mxk_float_in(m, QUANT_MIN_BOUND);
    const int round_type = mxk_int_in(m, QUANT_ROUND_TYPE);
    if (scale <= 0) return MXK_OK;
    if (max != 127 && max != 448)
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "quant_max_bound is %g; it must be 127 for int8, or 448 for e4m3",
                        (double)max);
    if (!isfinite(max * scale))
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "quant_scale is %g; times quant_max_bound it must be finite",
                        (double)scale);
    if (min == 0)
        return MXK_FAIL(MXK_ERROR_VALUE, "quant_min_bound is 0; to quantise, set it, as to %g",
                        (double)-max);
    if (round_type != 0 && round_type != 1)
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "quant_round_type is %d; it must be 0 for ties to even, or 1 for ties away "
                        "from zero",
                        round_type);
    options->static_quant = (mxk_static_quant_params){
        .element = max == 127 ? MXK_I8 : MXK_E4M3,
        .rounding = max == 127 && round_type == 1 ? MXK_ROUNDING_ROUND : MXK_ROUNDING_RINT,
        .scale = 1,
        .multiplier = max * scale,
        .min = min,
        .max = max,
    };
    options->params.static_quant = &options->static_quant;
    return MXK_OK;
}

/* With no residual there is no sum, so the bias is ignored. */
static mxk_norm_options *map_sum(mxk_mapping *m, const mxk_op *op, mxk_norm_sum_order order) {
    mxk_norm_options *options = mxk_pick(m, op);
    options->params.epsilon = mxk_float_in(m, EPSILON);
    options->params.begin_axis = mxk_int_in(m, BEGIN_NORM_AXIS);
    mxk_route(m, X, MXK_NORM_X);
    mxk_route(m, OUT, MXK_NORM_OUT);
    if (!mxk_is_given(m, RESIDUAL)) return options;
    options->params.sum_order = order;
    mxk_route(m, RESIDUAL, MXK_NORM_RESIDUAL);
    mxk_route(m, BIAS, MXK_NORM_BIAS);
    return options;
}

static mxk_status map_norm(mxk_mapping *m, mxk_norm_options *options) {
    if (mxk_is_given(m, RESIDUAL)) mxk_route(m, RESIDUAL_OUT, MXK_NORM_RESIDUAL_OUT);
    mxk_route(m, NORM_WEIGHT, MXK_NORM_WEIGHT);
    mxk_route(m, NORM_BIAS, MXK_NORM_NORM_BIAS);
    return map_quant(m, options);
}

static mxk_status map_rms_norm(mxk_mapping *m) {
    mxk_norm_options *options = map_sum(m, &mxk_op_rms_norm, MXK_NORM_SUM_RESIDUAL_FIRST);
    mxk_route(m, INV_VAR, MXK_RMS_INV_STD);
    return map_norm(m, options);
}

/* With a residual and neither parameter, it only adds. */
static mxk_status map_layer_norm(mxk_mapping *m) {
    if (mxk_int_in(m, BEGIN_NORM_AXIS) < 0)
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "begin_norm_axis is %d; this op does not count from the end",
                        mxk_int_in(m, BEGIN_NORM_AXIS));
    const bool only_adds =
        mxk_is_given(m, RESIDUAL) && !mxk_is_given(m, NORM_WEIGHT) && !mxk_is_given(m, NORM_BIAS);
    mxk_norm_options *options =
        map_sum(m, only_adds ? &mxk_op_residual_add : &mxk_op_layer_norm, MXK_NORM_SUM_BIAS_FIRST);
    options->params.residual_alpha = mxk_float_in(m, RESIDUAL_ALPHA);
    if (only_adds) return MXK_OK;
    mxk_route(m, MEAN, MXK_LAYER_MEAN);
    mxk_route(m, VARIANCE, MXK_LAYER_VARIANCE);
    return map_norm(m, options);
}

static void flatten_stats(const mxk_mapping *m, int slot, mxk_tensor *view) {
    (void)m;
    if (slot != MEAN && slot != VARIANCE) return;
    view->shape[0] = mxk_numel(view);
    view->rank = 1;
}

static const mxk_signature signatures[] = {
    {"paddle.put_along_axis", NULL, {MXK_OP_PUT_ALONG_AXIS}, MXK_SLOTS(put_slots), map_put, NULL},
    {"paddle.take_along_axis",
     NULL,
     {MXK_OP_TAKE_ALONG_AXIS},
     MXK_SLOTS(take_slots),
     map_take,
     NULL},
    {"paddle.broadcast_tensors",
     NULL,
     {MXK_OP_BROADCAST_COPY},
     MXK_SLOTS(broadcast_slots),
     map_broadcast,
     NULL},
    {"paddle.fused_rms_norm_quant",
     "paddle.rms_norm",
     {MXK_OP_RMS_NORM},
     MXK_SLOTS(rms_slots),
     map_rms_norm,
     NULL},
    {"paddle.fused_bias_residual_layernorm",
     NULL,
     {MXK_OP_LAYER_NORM, MXK_OP_RESIDUAL_ADD},
     MXK_SLOTS(layer_slots),
     map_layer_norm,
     flatten_stats},
};

const mxk_dialect mxk_paddle_dialect = {signatures, MXK_COUNT(signatures)};
