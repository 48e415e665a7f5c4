/* Our own ops by name. A slot is named after the argument or the field of the direct call. */
#include "call/common.h"
#include "ops/mx/params.h"

#define ELEMENT_DTYPES                                                             \
    (MXK_FP8_DTYPES | MXK_FP4_DTYPES | MXK_DTYPE(MXK_E2M3) | MXK_DTYPE(MXK_E3M2) | \
     MXK_DTYPE(MXK_I8))

/* Each is in the order of its enum. */
static const char *const float_names[] = {"f32", "f16", "bf16", NULL};
static const char *const roundings[] = {"rint", "round", "floor", NULL};
static const char *const layouts[] = {"plain", "paired", "swizzled", NULL};
static const char *const sum_orders[] = {"in_f32", "residual_first", "bias_first", NULL};
static const char *const reductions[] = {"assign", "add", "mul", "mean", "amin", "amax", NULL};
static const char *const rules[] = {
    "floor",     "ceil",      "even",      "rceil", "compressed_tensors",       "cann_alg0",
    "cann_alg1", "cann_alg2", "cann_alg3", "nvfp4", "nvfp4_compressed_tensors", "nvfp4_mse",
    "mse",       NULL};

static const char *const element_names[] = {"e4m3", "e5m2", "e2m3", "e3m2",
                                            "e2m1", "e1m2", "int8", NULL};
static const mxk_dtype elements[] = {MXK_E4M3, MXK_E5M2, MXK_E2M3, MXK_E3M2,
                                     MXK_E2M1, MXK_E1M2, MXK_I8};

/* MX. These slots lie together in each op that has them. A dequantiser has only the first five. */

enum { AXIS, BLOCK_SIZE, SCALE_RULE, SCALE_LAYOUT, GLOBAL_SCALE, DECODING_SLOTS };
enum {
    DST_TYPE_MAX = DECODING_SLOTS,
    MAX_LOW_BOUND,
    GLOBAL_SCALE_OUT,
    ROUNDING,
    ELEMENT,
    ENCODING_SLOTS
};

// clang-format off
#define DECODING                                                                  \
    {"axis", MXK_INT, MXK_OR(-1)},                                                \
    {"block_size", MXK_INT, MXK_IF_GIVEN},                                        \
    {"scale_rule", MXK_ONE_OF(rules), MXK_OR(MXK_SCALE_FLOOR)},                   \
    {"scale_layout", MXK_ONE_OF(layouts), MXK_OR(MXK_SCALE_LAYOUT_PLAIN)},              \
    {"global_scale", MXK_IN(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN}
#define ENCODING(element_flags)                                                   \
    DECODING,                                                                     \
    {"dst_type_max", MXK_FLOAT, MXK_OR(0)},                                       \
    {"max_low_bound", MXK_FLOAT, MXK_OR(0)},                                      \
    {"global_scale_out", MXK_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},              \
    {"rounding", MXK_ONE_OF(roundings), MXK_OR(MXK_ROUNDING_RINT)},               \
    {"element", MXK_ONE_OF(element_names), .flags = (element_flags)}
// clang-format on

enum { SOURCE, TARGET, SCALES, MX, OUT_DTYPE = MX + DECODING_SLOTS };

static const mxk_slot quantize_slots[] = {
    {"x", MXK_IN(MXK_FLOAT_DTYPES)},
    {"data", MXK_DENSE_OUT(ELEMENT_DTYPES)},
    {"scales", MXK_DENSE_OUT(MXK_SCALE_DTYPES)},
    ENCODING(0),
};
static const mxk_slot dequantize_slots[] = {
    {"data", MXK_IN(ELEMENT_DTYPES)},
    {"out", MXK_DENSE_OUT(MXK_FLOAT_DTYPES)},
    {"scales", MXK_IN(MXK_SCALE_DTYPES)},
    DECODING,
    {"dtype", MXK_ONE_OF(float_names), MXK_OR(0)},
};

/* `first` is the first of those slots, and `global` the op's operand for a global scale. */
static void map_decoding(mxk_mapping *m, int first, int global, mxk_mx_params *params) {
    *params = (mxk_mx_params){
        .axis = mxk_int_in(m, first + AXIS),
        .scale_rule = (mxk_scale_rule)mxk_int_in(m, first + SCALE_RULE),
        .scale_layout = (mxk_scale_layout)mxk_int_in(m, first + SCALE_LAYOUT),
    };
    params->block_size = mxk_mx_scale_dtype(params) == MXK_E4M3 ? 16 : 32;
    if (mxk_is_given(m, first + BLOCK_SIZE)) params->block_size = mxk_int_in(m, first + BLOCK_SIZE);
    mxk_route(m, first + GLOBAL_SCALE, global);
}

static void map_encoding(mxk_mapping *m, int first, int global, mxk_mx_params *params) {
    map_decoding(m, first, global, params);
    params->element = elements[mxk_int_in(m, first + ELEMENT)];
    params->rounding = (mxk_rounding)mxk_int_in(m, first + ROUNDING);
    params->dst_type_max = mxk_float_in(m, first + DST_TYPE_MAX);
    params->max_low_bound = mxk_float_in(m, first + MAX_LOW_BOUND);
    mxk_route(m, first + GLOBAL_SCALE_OUT, global + 1);
}

static mxk_options *map_mx(mxk_mapping *m, const mxk_op *op) {
    mxk_options *options = mxk_pick(m, op);
    mxk_route(m, SOURCE, MXK_MX_SOURCE);
    mxk_route(m, TARGET, MXK_MX_TARGET);
    mxk_route(m, SCALES, MXK_MX_SCALES);
    return options;
}

static mxk_status map_quantize(mxk_mapping *m) {
    map_encoding(m, MX, MXK_MX_GLOBAL_SCALE, &map_mx(m, &mxk_op_mx_quantize)->mx.params);
    return MXK_OK;
}

static mxk_status map_dequantize(mxk_mapping *m) {
    mxk_options *options = map_mx(m, &mxk_op_mx_dequantize);
    map_decoding(m, MX, MXK_MX_GLOBAL_SCALE, &options->mx.params);
    options->mx.params.element = mxk_tensor_in(m, SOURCE)->dtype;
    options->mx.out_dtype = (mxk_dtype)(MXK_F32 + mxk_int_in(m, OUT_DTYPE));
    return MXK_OK;
}

/* The norms. Each of the three ops has the slots up to some point. */

enum {
    X,
    OUT,
    RESIDUAL,
    BIAS,
    RESIDUAL_ALPHA,
    SUM_ORDER,
    BEGIN_AXIS,
    SUM_SLOTS,
    EPSILON = SUM_SLOTS,
    WEIGHT,
    NORM_BIAS,
    WEIGHT_OFFSET,
    ROUND_BEFORE_WEIGHT,
    RESIDUAL_OUT,
    NORM_SCALES,
    NORM_MX,
    SCALE = NORM_MX + ENCODING_SLOTS,
    MULTIPLIER,
    MIN,
    MAX,
    INV_STD,
    RMS_SLOTS,
    MEAN = RMS_SLOTS,
    VARIANCE,
};

// clang-format off
#define SUM                                                                       \
    {"residual", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},                         \
    {"bias", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},                             \
    {"residual_alpha", MXK_FLOAT, MXK_OR(1)},                                     \
    {"sum_order", MXK_ONE_OF(sum_orders), MXK_OR(MXK_NORM_SUM_IN_F32)},           \
    {"begin_axis", MXK_INT, MXK_OR(-1)}
// clang-format on

static const mxk_slot sum_slots[] = {
    {"x", MXK_IN(MXK_FLOAT_DTYPES)},
    {"out", MXK_OUT(MXK_FLOAT_DTYPES)},
    SUM,
};
static const mxk_slot norm_slots[] = {
    {"x", MXK_IN(MXK_FLOAT_DTYPES)},
    {"out", MXK_NORM_OUT_OR(ELEMENT_DTYPES)},
    SUM,
    {"epsilon", MXK_FLOAT},
    {"weight", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},
    {"norm_bias", MXK_IN(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},
    {"weight_offset", MXK_FLOAT, MXK_OR(0)},
    {"round_before_weight", MXK_FLAG_OR(0)},
    {"residual_out", MXK_OUT(MXK_FLOAT_DTYPES), MXK_IF_GIVEN},
    {"scales", MXK_DENSE_OUT(MXK_SCALE_DTYPES), MXK_IF_GIVEN},
    ENCODING(MXK_OPTIONAL),
    {"scale", MXK_FLOAT, MXK_IF_GIVEN},
    {"multiplier", MXK_FLOAT, MXK_OR(1)},
    {"min", MXK_FLOAT, MXK_IF_GIVEN},
    {"max", MXK_FLOAT, MXK_IF_GIVEN},
    {"inv_std", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
    {"mean", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
    {"variance", MXK_DENSE_OUT(MXK_DTYPE(MXK_F32)), MXK_IF_GIVEN},
};
_Static_assert(MXK_COUNT(norm_slots) == VARIANCE + 1 && MXK_COUNT(norm_slots) <= MXK_MAX_SLOTS,
               "the enum follows the table, whose slots each have a bit");

static mxk_options *map_sum(mxk_mapping *m, const mxk_op *op) {
    mxk_options *options = mxk_pick(m, op);
    options->norm.params = (mxk_norm_params){
        .begin_axis = mxk_int_in(m, BEGIN_AXIS),
        .residual_alpha = mxk_float_in(m, RESIDUAL_ALPHA),
        .sum_order = (mxk_norm_sum_order)mxk_int_in(m, SUM_ORDER),
    };
    mxk_route(m, X, MXK_NORM_X);
    mxk_route(m, OUT, MXK_NORM_OUT);
    mxk_route(m, RESIDUAL, MXK_NORM_RESIDUAL);
    mxk_route(m, BIAS, MXK_NORM_BIAS);
    return options;
}

static mxk_status map_residual_add(mxk_mapping *m) {
    map_sum(m, &mxk_op_residual_add);
    return MXK_OK;
}

/* Refuses the slots from `first` to `last`. */
static mxk_status refuse_given(const mxk_mapping *m, int first, int last, const char *reason) {
    const uint32_t given = m->arguments.given & ((2U << last) - (1U << first));
    if (!given) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "%s is given, but %s", mxk_name_of(m, __builtin_ctz(given)),
                    reason);
}

/* An element asks for codes, and a scale makes those static. Otherwise they are MX. */
static mxk_status map_quant(mxk_mapping *m, mxk_options *options) {
    if (!mxk_is_given(m, NORM_MX + ELEMENT))
        return refuse_given(m, NORM_SCALES, MAX, "element is not");
    if (!mxk_is_given(m, SCALE)) {
        options->norm.params.mx_quant = &options->norm.mx_quant;
        mxk_route(m, NORM_SCALES, MXK_NORM_SCALES);
        map_encoding(m, NORM_MX, MXK_NORM_GLOBAL_SCALE, &options->norm.mx_quant);
        return refuse_given(m, MULTIPLIER, MAX, "scale is not");
    }
    static const mxk_static_quant_params defaults[] = {MXK_STATIC_E4M3_PARAMS(1),
                                                       MXK_STATIC_I8_PARAMS(1)};
    const mxk_dtype element = elements[mxk_int_in(m, NORM_MX + ELEMENT)];
    mxk_static_quant_params *quant = &options->norm.static_quant;
    options->norm.params.static_quant = quant;
    *quant = defaults[element == MXK_I8];
    quant->element = element;
    quant->rounding = (mxk_rounding)mxk_int_in(m, NORM_MX + ROUNDING);
    quant->scale = mxk_float_in(m, SCALE);
    quant->multiplier = mxk_float_in(m, MULTIPLIER);
    if (mxk_is_given(m, MIN)) quant->min = mxk_float_in(m, MIN);
    if (mxk_is_given(m, MAX)) quant->max = mxk_float_in(m, MAX);
    return refuse_given(m, NORM_SCALES, NORM_MX + GLOBAL_SCALE_OUT, "scale makes the codes static");
}

static mxk_status map_norm(mxk_mapping *m, const mxk_op *op) {
    mxk_options *options = map_sum(m, op);
    options->norm.params.epsilon = mxk_float_in(m, EPSILON);
    options->norm.params.weight_offset = mxk_float_in(m, WEIGHT_OFFSET);
    options->norm.params.round_before_weight = mxk_int_in(m, ROUND_BEFORE_WEIGHT);
    mxk_route(m, WEIGHT, MXK_NORM_WEIGHT);
    mxk_route(m, NORM_BIAS, MXK_NORM_NORM_BIAS);
    mxk_route(m, RESIDUAL_OUT, MXK_NORM_RESIDUAL_OUT);
    mxk_route(m, INV_STD, MXK_NORM_INV_STD);
    mxk_route(m, MEAN, MXK_NORM_MEAN);
    mxk_route(m, VARIANCE, MXK_NORM_VARIANCE);
    return map_quant(m, options);
}

static mxk_status map_rms_norm(mxk_mapping *m) { return map_norm(m, &mxk_op_rms_norm); }
static mxk_status map_layer_norm(mxk_mapping *m) { return map_norm(m, &mxk_op_layer_norm); }

/* Indexing. */

enum { REDUCE = MXK_SLOT_VALUES + 1, INCLUDE_SELF, PROPAGATE_NAN, PUT_BROADCAST, ORDERED };
enum { TAKE_BROADCAST = MXK_SLOT_OUT + 1 };

#define INDEXING                                                                   \
    {"arr", MXK_IN(MXK_WHOLE_BYTE_DTYPES)}, {"indices", MXK_IN(MXK_INDEX_DTYPES)}, \
        {"axis", MXK_INT}, {                                                       \
        "out", MXK_OUT(MXK_WHOLE_BYTE_DTYPES)                                      \
    }

static const mxk_slot put_slots[] = {
    INDEXING,
    {"values", MXK_IN(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_OR_NUMBER},
    {"reduce", MXK_ONE_OF(reductions), MXK_OR(MXK_REDUCE_ASSIGN)},
    {"include_self", MXK_FLAG_OR(1)},
    {"propagate_nan", MXK_FLAG_OR(1)},
    {"broadcast", MXK_FLAG_OR(1)},
    {"ordered", MXK_FLAG_OR(1)},
};
static const mxk_slot take_slots[] = {INDEXING, {"broadcast", MXK_FLAG_OR(1)}};

static const mxk_slot copy_slots[] = {
    {"x", MXK_IN(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_LIST},
    {"out", MXK_OUT(MXK_WHOLE_BYTE_DTYPES), .flags = MXK_LIST},
};

static mxk_status map_put(mxk_mapping *m) {
    mxk_put_params *params = mxk_map_indexing(m, &mxk_op_put_along_axis);
    params->reduce = (mxk_reduce)mxk_int_in(m, REDUCE);
    params->include_self = mxk_int_in(m, INCLUDE_SELF);
    params->propagate_nan = mxk_int_in(m, PROPAGATE_NAN);
    params->broadcast = mxk_int_in(m, PUT_BROADCAST);
    params->ordered = mxk_int_in(m, ORDERED);
    return mxk_route_scalar(m, MXK_SLOT_VALUES, MXK_INDEX_VALUES, mxk_tensor_in(m, MXK_SLOT_ARR),
                            params->reduce == MXK_REDUCE_ASSIGN ? MXK_CAST_AS_C : MXK_CAST_TERM);
}

static mxk_status map_take(mxk_mapping *m) {
    mxk_map_indexing(m, &mxk_op_take_along_axis)->broadcast = mxk_int_in(m, TAKE_BROADCAST);
    return MXK_OK;
}

#define SIGNATURE(op, ...) \
    { #op, NULL, {#op }, __VA_ARGS__, NULL }
static const mxk_signature signatures[] = {
    SIGNATURE(mx_quantize, MXK_SLOTS(quantize_slots), map_quantize),
    SIGNATURE(mx_dequantize, MXK_SLOTS(dequantize_slots), map_dequantize),
    SIGNATURE(rms_norm, norm_slots, RMS_SLOTS, map_rms_norm),
    SIGNATURE(layer_norm, MXK_SLOTS(norm_slots), map_layer_norm),
    SIGNATURE(residual_add, MXK_SLOTS(sum_slots), map_residual_add),
    SIGNATURE(put_along_axis, MXK_SLOTS(put_slots), map_put),
    SIGNATURE(take_along_axis, MXK_SLOTS(take_slots), map_take),
    SIGNATURE(broadcast_copy, MXK_SLOTS(copy_slots), mxk_map_broadcast),
};

const mxk_dialect mxk_native_dialect = {signatures, MXK_COUNT(signatures)};
