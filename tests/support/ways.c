#include "ways.h"

#include "oracle.h"

enum { MOST_ARGS = 40 };

mxk_status call_by_plan(const mxk_context *context, const char *op, const mxk_arg *args,
                        int count) {
    mxk_arg bare[MOST_ARGS];
    mxk_tensor *views = calloc(MOST_ARGS, sizeof *views);
    const void *data[MOST_ARGS];
    int tensors = 0;
    for (int i = 0; i < count; i++) {
        bare[i] = args[i];
        if (args[i].count && args[i].as.input) bare[i].as.input = &views[tensors];
        for (int j = 0; j < args[i].count; j++, tensors++) {
            if (args[i].as.input) views[tensors] = args[i].as.input[j];
            data[tensors] = views[tensors].data;
            views[tensors].data = NULL;
        }
    }
    mxk_plan *plan = NULL;
    mxk_status status = mxk_plan_create(op, bare, count, &plan);
    explicit_bzero(views, MOST_ARGS * sizeof *views);
    free(views);
    if (status == MXK_OK) status = mxk_plan_run(context, plan, data, tensors);
    mxk_plan_destroy(plan);
    return status;
}

mxk_status call_by_name(const mxk_context *context, const char *op, const mxk_arg *args,
                        int count) {
    return (random_below(2) ? mxk_call : call_by_plan)(context, op, args, count);
}

typedef struct arg_list {
    mxk_arg args[MOST_ARGS];
    int count;
} arg_list;

/* Each goes to a random place. */
static void add(arg_list *list, const mxk_arg *args, int count) {
    for (int i = 0; i < count; i++) {
        const int place = random_below(list->count + 1);
        list->args[list->count++] = list->args[place];
        list->args[place] = args[i];
    }
}

static mxk_arg output(const char *name, const mxk_tensor *view) {
    return mxk_arg_output(name, (mxk_tensor *)view);
}

static const char *const roundings[] = {"rint", "round", "floor"};

static void add_decoding(arg_list *list, const mxk_mx_params *params) {
    static const char *const layouts[] = {"plain", "paired", "swizzled"};
    static const char *const rules[] = {
        "floor",     "ceil",      "even",      "rceil", "compressed_tensors",       "cann_alg0",
        "cann_alg1", "cann_alg2", "cann_alg3", "nvfp4", "nvfp4_compressed_tensors", "nvfp4_mse",
        "mse"};
    add(list, ARGS(INT("axis", params->axis), STRING("scale_rule", rules[params->scale_rule]),
                   STRING("scale_layout", layouts[params->scale_layout]),
                   IN("global_scale", params->global_scale)));
    if (params->block_size != (is_nvfp4(params->scale_rule) ? 16 : 32))
        add(list, ARGS(INT("block_size", params->block_size)));
}

static void add_encoding(arg_list *list, const mxk_mx_params *params) {
    add_decoding(list, params);
    add(list, ARGS(STRING("element", mxk_dtype_name(params->element)),
                   STRING("rounding", roundings[params->rounding]),
                   FLOAT("dst_type_max", (double)params->dst_type_max),
                   FLOAT("max_low_bound", (double)params->max_low_bound),
                   output("global_scale_out", params->global_scale_out)));
}

mxk_status any_way_quantize(const mxk_context *context, const mxk_tensor *x,
                            const mxk_mx_params *params, const mxk_tensor *data,
                            const mxk_tensor *scales) {
    if (random_below(2)) return mxk_mx_quantize(context, x, params, data, scales);
    arg_list list = {0};
    add(&list, ARGS(IN("x", x), output("data", data), output("scales", scales)));
    add_encoding(&list, params);
    return call_by_name(context, "mx_quantize", list.args, list.count);
}

mxk_status any_way_dequantize(const mxk_context *context, const mxk_tensor *data,
                              const mxk_tensor *scales, const mxk_mx_params *params,
                              const mxk_tensor *out) {
    if (random_below(2)) return mxk_mx_dequantize(context, data, scales, params, out);
    arg_list list = {0};
    add(&list, ARGS(IN("data", data), IN("scales", scales), output("out", out),
                    STRING("dtype", mxk_dtype_name(out->dtype))));
    add_decoding(&list, params);
    return call_by_name(context, "mx_dequantize", list.args, list.count);
}

static void add_sum(arg_list *list, const mxk_tensor *x, const mxk_norm_params *params,
                    const mxk_tensor *out) {
    static const char *const orders[] = {"in_f32", "residual_first", "bias_first"};
    add(list, ARGS(IN("x", x), IN("residual", params->residual), IN("bias", params->bias),
                   FLOAT("residual_alpha", (double)params->residual_alpha),
                   STRING("sum_order", orders[params->sum_order]),
                   INT("begin_axis", params->begin_axis), output("out", out)));
}

mxk_status residual_add(const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out) {
    arg_list list = {0};
    add_sum(&list, x, params, out);
    return call_by_name(context, "residual_add", list.args, list.count);
}

mxk_status any_way_norm(norm_fn *norm, const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out) {
    if (random_below(2)) return norm(context, x, params, out);
    const mxk_static_quant_params *quant = params->static_quant;
    arg_list list = {0};
    add_sum(&list, x, params, out);
    add(&list, ARGS(FLOAT("epsilon", (double)params->epsilon), IN("weight", params->weight),
                    IN("norm_bias", params->norm_bias),
                    FLOAT("weight_offset", (double)params->weight_offset),
                    INT("round_before_weight", params->round_before_weight),
                    output("residual_out", params->residual_out), output("scales", params->scales),
                    output("inv_std", params->inv_std)));
    if (params->mx_quant) add_encoding(&list, params->mx_quant);
    if (quant)
        add(&list, ARGS(STRING("element", mxk_dtype_name(quant->element)),
                        STRING("rounding", roundings[quant->rounding]),
                        FLOAT("scale", (double)quant->scale),
                        FLOAT("multiplier", (double)quant->multiplier),
                        FLOAT("min", (double)quant->min), FLOAT("max", (double)quant->max)));
    if (norm == mxk_rms_norm) return call_by_name(context, "rms_norm", list.args, list.count);
    add(&list, ARGS(output("mean", params->mean), output("variance", params->variance)));
    return call_by_name(context, "layer_norm", list.args, list.count);
}

mxk_status any_way_put(const mxk_context *context, const mxk_tensor *arr, const mxk_tensor *indices,
                       const mxk_tensor *values, const mxk_put_params *params,
                       const mxk_tensor *out) {
    static const char *const reductions[] = {"assign", "add", "mul", "mean", "amin", "amax"};
    if (random_below(2)) return mxk_put_along_axis(context, arr, indices, values, params, out);
    return call_by_name(
        context, "put_along_axis",
        ARGS(IN("arr", arr), IN("indices", indices), IN("values", values),
             INT("axis", params->axis), STRING("reduce", reductions[params->reduce]),
             INT("include_self", params->include_self), INT("broadcast", params->broadcast),
             INT("propagate_nan", params->propagate_nan), INT("ordered", params->ordered),
             output("out", out)));
}

mxk_status any_way_take(const mxk_context *context, const mxk_tensor *arr,
                        const mxk_tensor *indices, const mxk_take_params *params,
                        const mxk_tensor *out) {
    if (random_below(2)) return mxk_take_along_axis(context, arr, indices, params, out);
    return call_by_name(context, "take_along_axis",
                        ARGS(output("out", out), IN("arr", arr), IN("indices", indices),
                             INT("axis", params->axis), INT("broadcast", params->broadcast)));
}
