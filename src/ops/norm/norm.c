/* mxk_rms_norm and mxk_layer_norm, and their sum alone. */
#include <inttypes.h>

#include "core/check.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/mx/job.h"
#include "ops/mx/params.h"
#include "ops/norm/params.h"
#include "ops/ops.h"

static mxk_status check_parameter(const char *name, const mxk_tensor *tensor,
                                  const mxk_norm_job *job) {
    if (!tensor) return MXK_OK;
    const mxk_tensor *x = job->x;
    MXK_TRY(mxk_check_view(name, tensor));
    if (tensor->dtype != x->dtype && tensor->dtype != MXK_F32)
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %s; it must be %s, as x is%s", name,
                        mxk_dtype_name(tensor->dtype), mxk_dtype_name(x->dtype),
                        x->dtype == MXK_F32 ? "" : ", or f32");
    const int rank = x->rank - job->begin_axis;
    const int64_t *shape = x->shape + job->begin_axis;
    if (mxk_has_shape(tensor, 1, &job->width) || mxk_has_shape(tensor, rank, shape)) return MXK_OK;
    const mxk_tensor row = mxk_contiguous(NULL, x->dtype, rank, shape);
    return MXK_FAIL(MXK_ERROR_SHAPE,
                    "%s has shape %s; it must be [%" PRId64 "]%s%s, like a row of x", name,
                    mxk_format_shape(tensor).text, job->width, rank > 1 ? " or " : "",
                    rank > 1 ? mxk_format_shape(&row).text : "");
}

static mxk_status infer_mx(mxk_launch *launch, const mxk_mx_params *params) {
    const mxk_tensor *y = &launch->values;
    mxk_mx_job *mx = &launch->job.norm_mx;
    MXK_TRY(mxk_mx_check_params(params));
    MXK_TRY(mxk_mx_infer(launch, params, y, y->dtype, mx));
    launch->expected[MXK_NORM_SCALES] = &launch->scales;
    if (mx->axis == y->rank - 1) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "axis is %d; a norm quantises along the last axis",
                    params->axis);
}

static mxk_status infer_result(mxk_launch *launch) {
    const mxk_norm_params *params = &launch->options.norm.params;
    const mxk_tensor *x = launch->tensors[MXK_NORM_X];
    mxk_init_contiguous(&launch->values, x->device, x->dtype, x->rank, x->shape);
    launch->expected[MXK_NORM_OUT] = &launch->values;
    if (launch->tensors[MXK_NORM_RESIDUAL_OUT])
        launch->expected[MXK_NORM_RESIDUAL_OUT] = &launch->values;

    if (params->mx_quant)
        MXK_TRY(infer_mx(launch, params->mx_quant));
    else if (launch->tensors[MXK_NORM_SCALES])
        return MXK_FAIL(MXK_ERROR_VALUE, "scales is given, but mx_quant is not");
    if (params->mx_quant || params->static_quant) {
        const mxk_dtype element =
            params->mx_quant ? params->mx_quant->element : params->static_quant->element;
        mxk_init_contiguous(&launch->codes, x->device, element, x->rank, x->shape);
        launch->expected[MXK_NORM_OUT] = &launch->codes;
    }
    return mxk_mx_infer_global(launch, params->mx_quant, MXK_NORM_GLOBAL_SCALE);
}

static mxk_status infer_stats(mxk_launch *launch) {
    const mxk_norm_job *job = &launch->job.norm;
    for (int i = MXK_NORM_MEAN; i <= MXK_NORM_VARIANCE; i++) {
        if (!launch->tensors[i]) continue;
        if (i != MXK_NORM_INV_STD && !job->recipe.centres)
            return MXK_FAIL(MXK_ERROR_VALUE, "%s is given, but only LayerNorm has one",
                            launch->op->operands[i].name);
        mxk_init_contiguous(&launch->stats, job->x->device, MXK_F32, job->begin_axis,
                            job->x->shape);
        launch->expected[i] = &launch->stats;
    }
    return MXK_OK;
}

static mxk_status infer(mxk_launch *launch) {
    const mxk_norm_params *params = &launch->options.norm.params;
    const mxk_op *op = launch->op;
    mxk_norm_job *job = &launch->job.norm;
    const mxk_tensor *x = job->x = launch->tensors[MXK_NORM_X];
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_check_float(op->name, "x", launch->key_dtype = x->dtype));
    MXK_TRY(mxk_norm_resolve_recipe(params, x->dtype, op == &mxk_op_layer_norm, &job->recipe));
    MXK_TRY(mxk_check_axis("begin_axis", "x", x, params->begin_axis, &job->begin_axis));
    job->rows = job->width = 1;
    for (int d = 0; d < job->begin_axis; d++) job->rows *= x->shape[d];
    for (int d = job->begin_axis; d < x->rank; d++) job->width *= x->shape[d];

    const mxk_tensor *residual = launch->tensors[MXK_NORM_RESIDUAL];
    if (residual) MXK_TRY(mxk_check_matches("residual", residual, x));
    for (int i = MXK_NORM_BIAS; i <= MXK_NORM_NORM_BIAS; i++)
        MXK_TRY(check_parameter(op->operands[i].name, launch->tensors[i], job));
    if (params->weight_offset != 0 && !launch->tensors[MXK_NORM_WEIGHT])
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "weight_offset is %g, but there is no weight; give one, or leave it at 0",
                        (double)params->weight_offset);
    MXK_TRY(infer_stats(launch));
    return infer_result(launch);
}

static mxk_status resolve(mxk_launch *launch) {
    const mxk_mx_params *mx = launch->options.norm.params.mx_quant;
    if (!mx || !mxk_mx_has_global_scale(mx) || launch->tensors[MXK_NORM_GLOBAL_SCALE])
        return MXK_OK;
    return MXK_FAIL(MXK_ERROR_NULL, "global_scale is missing; NVFP4 needs one here, since the "
                                    "first row is quantised before the last is known");
}

static void bind(mxk_job *job, mxk_tensors tensors) {
    mxk_norm_job *norm = &job->norm;
    norm->x = tensors[MXK_NORM_X];
    norm->residual = tensors[MXK_NORM_RESIDUAL];
    norm->bias = tensors[MXK_NORM_BIAS];
    norm->weight = tensors[MXK_NORM_WEIGHT];
    norm->norm_bias = tensors[MXK_NORM_NORM_BIAS];
    norm->out = tensors[MXK_NORM_OUT];
    norm->residual_out = tensors[MXK_NORM_RESIDUAL_OUT];
    norm->mean = tensors[MXK_NORM_MEAN];
    norm->inv_std = tensors[MXK_NORM_INV_STD];
    norm->variance = tensors[MXK_NORM_VARIANCE];
    norm->mx = tensors[MXK_NORM_SCALES] ? &job->norm_mx : NULL;
    if (norm->mx) mxk_mx_bind(&job->norm_mx, norm->out, tensors + MXK_NORM_SCALES);
}

static void bind_sum(mxk_job *job, mxk_tensors tensors) {
    bind(job, tensors);
    job->norm.residual_out = job->norm.out;
    job->norm.out = NULL;
}

static const mxk_operand operands[] = {
    {"x", MXK_INPUT},
    {"out", MXK_OUTPUT_OR_IN_PLACE},
    {"residual", MXK_INPUT},
    {"residual_out", MXK_OUTPUT_OR_IN_PLACE},
    {"bias", MXK_INPUT},
    {"weight", MXK_INPUT},
    {"norm_bias", MXK_INPUT},
    {"mean", MXK_OUTPUT},
    {"inv_std", MXK_OUTPUT},
    {"variance", MXK_OUTPUT},
    {"scales", MXK_OUTPUT},
    {"global_scale", MXK_INPUT_OR_HOST_NUMBER},
    {"global_scale_out", MXK_OUTPUT},
};

const mxk_op mxk_op_rms_norm = {MXK_OP_RMS_NORM, operands, MXK_COUNT(operands),
                                infer,           resolve,  bind};
const mxk_op mxk_op_layer_norm = {MXK_OP_LAYER_NORM, operands, MXK_COUNT(operands), infer,
                                  resolve,           bind};
const mxk_op mxk_op_residual_add = {
    MXK_OP_RESIDUAL_ADD, operands, MXK_COUNT(operands), infer, NULL, bind_sum};

static mxk_status start(mxk_launch *launch, const mxk_op *op, const mxk_tensor *x,
                        const mxk_norm_params *given) {
    const mxk_norm_params *params = &launch->options.norm.params;
    mxk_launch_start(launch, op);
    MXK_TRY(mxk_norm_read_params(given, &launch->options));
    launch->tensors[MXK_NORM_X] = x;
    launch->tensors[MXK_NORM_RESIDUAL] = params->residual;
    launch->tensors[MXK_NORM_BIAS] = params->bias;
    launch->tensors[MXK_NORM_WEIGHT] = params->weight;
    launch->tensors[MXK_NORM_NORM_BIAS] = params->norm_bias;
    return MXK_OK;
}

static mxk_status normalise(const mxk_op *op, const mxk_context *context, const mxk_tensor *x,
                            const mxk_norm_params *given, const mxk_tensor *out) {
    mxk_launch launch;
    const mxk_norm_params *params = &launch.options.norm.params;
    MXK_TRY(start(&launch, op, x, given));
    launch.tensors[MXK_NORM_OUT] = out;
    launch.tensors[MXK_NORM_RESIDUAL_OUT] = params->residual_out;
    launch.tensors[MXK_NORM_MEAN] = params->mean;
    launch.tensors[MXK_NORM_INV_STD] = params->inv_std;
    launch.tensors[MXK_NORM_VARIANCE] = params->variance;
    launch.tensors[MXK_NORM_SCALES] = params->scales;
    if (params->mx_quant) {
        launch.tensors[MXK_NORM_GLOBAL_SCALE] = params->mx_quant->global_scale;
        launch.tensors[MXK_NORM_GLOBAL_SCALE_OUT] = params->mx_quant->global_scale_out;
    }
    return mxk_launch_now(&launch, context);
}

static mxk_status infer_outputs(const mxk_op *op, const mxk_tensor *x,
                                const mxk_norm_params *params, mxk_tensor *out, mxk_tensor *scales,
                                mxk_tensor *stats) {
    mxk_launch launch;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(start(&launch, op, x, params));
    launch.tensors[MXK_NORM_INV_STD] = stats;
    MXK_TRY(mxk_launch_infer(&launch));
    if (stats) *stats = launch.stats;
    if (scales && launch.expected[MXK_NORM_SCALES]) *scales = launch.scales;
    *out = *launch.expected[MXK_NORM_OUT];
    return MXK_OK;
}

mxk_status mxk_rms_norm(const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out) {
    MXK_ENTRY(normalise(&mxk_op_rms_norm, context, x, params, out));
}

mxk_status mxk_layer_norm(const mxk_context *context, const mxk_tensor *x,
                          const mxk_norm_params *params, const mxk_tensor *out) {
    MXK_ENTRY(normalise(&mxk_op_layer_norm, context, x, params, out));
}

mxk_status mxk_rms_norm_infer(const mxk_tensor *x, const mxk_norm_params *params, mxk_tensor *out,
                              mxk_tensor *scales, mxk_tensor *stats) {
    MXK_ENTRY(infer_outputs(&mxk_op_rms_norm, x, params, out, scales, stats));
}

mxk_status mxk_layer_norm_infer(const mxk_tensor *x, const mxk_norm_params *params, mxk_tensor *out,
                                mxk_tensor *scales, mxk_tensor *stats) {
    MXK_ENTRY(infer_outputs(&mxk_op_layer_norm, x, params, out, scales, stats));
}
