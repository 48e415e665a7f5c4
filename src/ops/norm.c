/* mxk_rms_norm and mxk_layer_norm: check, infer, build the job, pick a kernel. */
#include <inttypes.h>

#include "core/check.h"
#include "core/operands.h"
#include "core/registry.h"
#include "core/tensor.h"
#include "jobs/norm.h"
#include "ops/entry.h"
#include "ops/mx_call.h"
#include "ops/mx_params.h"
#include "ops/norm_params.h"

/* A call on its way from arguments to a job. */
typedef struct norm_call {
    mxk_norm_params params;
    mxk_tensor y;   /* contiguous, with x's dtype or that of the static codes */
    mxk_mx_call mx; /* only with mx_quant */
    mxk_norm_job job;
} norm_call;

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

static mxk_status infer_mx(norm_call *call) {
    mxk_mx_call *mx = &call->mx;
    MXK_TRY(mxk_mx_read_params("mx_quant", call->params.mx_quant, &mx->params));
    MXK_TRY(mxk_mx_infer(mx, "x", &call->y, mx->params.element));
    if (mx->job.axis == call->y.rank - 1) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "axis is %d; a norm quantises along the last axis",
                    mx->params.axis);
}

static mxk_status infer(const mxk_tensor *x, const mxk_norm_params *given, bool centres,
                        norm_call *call) {
    const mxk_norm_params *params = &call->params;
    mxk_norm_job *job = &call->job;
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_check_float("x", x->dtype));
    MXK_TRY(mxk_norm_read_params(given, x->dtype, centres, &call->params, &job->recipe));
    MXK_TRY(mxk_check_axis("begin_axis", "x", x, params->begin_axis, &job->begin_axis));
    job->rows = job->width = 1;
    for (int d = 0; d < job->begin_axis; d++) job->rows *= x->shape[d];
    for (int d = job->begin_axis; d < x->rank; d++) job->width *= x->shape[d];

    job->x = x;
    job->residual = params->residual;
    job->bias = params->bias;
    job->weight = params->weight;
    job->norm_bias = params->norm_bias;
    if (job->residual) MXK_TRY(mxk_check_matches("residual", job->residual, x));
    MXK_TRY(check_parameter("bias", job->bias, job));
    MXK_TRY(check_parameter("weight", job->weight, job));
    MXK_TRY(check_parameter("norm_bias", job->norm_bias, job));

    mxk_init_contiguous(&call->y, x->device, job->recipe.element, x->rank, x->shape);
    return params->mx_quant ? infer_mx(call) : MXK_OK;
}

static void infer_stats(const mxk_norm_job *job, mxk_tensor *stats) {
    mxk_init_contiguous(stats, job->x->device, MXK_F32, job->begin_axis, job->x->shape);
}

static mxk_status check_stats(const char *name, const mxk_tensor *tensor, const mxk_norm_job *job) {
    if (!tensor) return MXK_OK;
    mxk_tensor expected;
    infer_stats(job, &expected);
    return mxk_check_matches(name, tensor, &expected);
}

static mxk_status bind_mx(norm_call *call, const mxk_tensor *out) {
    mxk_mx_call *mx = &call->mx;
    MXK_TRY(mxk_check_matches("scales", call->params.scales, &mx->scales));
    if (mx->params.scale_rule == MXK_SCALE_NVFP4 && !mx->params.global_scale)
        return MXK_FAIL(MXK_ERROR_NULL, "global_scale is missing; NVFP4 needs one here, since the "
                                        "first row is quantised before the last is known");
    return mxk_mx_bind(mx, &call->y, out, call->params.scales);
}

static mxk_status bind_outputs(norm_call *call, const mxk_tensor *out) {
    const mxk_norm_params *params = &call->params;
    mxk_norm_job *job = &call->job;
    job->out = out;
    job->residual_out = params->residual_out;
    job->mean = params->mean;
    job->inv_std = params->inv_std;
    job->mx = params->mx_quant ? &call->mx.job : NULL;

    MXK_TRY(mxk_check_matches("out", out, job->mx ? &call->mx.target : &call->y));
    if (job->residual_out) MXK_TRY(mxk_check_matches("residual_out", job->residual_out, job->x));
    if (job->mean && !job->recipe.centres)
        return MXK_FAIL(MXK_ERROR_VALUE, "mean is given, but only LayerNorm has one");
    MXK_TRY(check_stats("mean", job->mean, job));
    MXK_TRY(check_stats("inv_std", job->inv_std, job));
    if (job->mx) return bind_mx(call, out);
    return params->scales ? MXK_FAIL(MXK_ERROR_VALUE, "scales is given, but mx_quant is not")
                          : MXK_OK;
}

static mxk_status normalise(const mxk_context *context, const mxk_tensor *x,
                            const mxk_norm_params *params, const mxk_tensor *out, bool centres) {
    norm_call call;
    MXK_TRY(infer(x, params, centres, &call));
    MXK_TRY(bind_outputs(&call, out));
    const mxk_norm_job *job = &call.job;
    const mxk_operand operands[] = {
        /* an output that may be in place follows its input */
        {"x", x, MXK_INPUT},
        {"out", out, out->dtype == x->dtype ? MXK_OUTPUT_OR_IN_PLACE : MXK_OUTPUT},
        {"residual", job->residual, MXK_INPUT},
        {"residual_out", job->residual_out, MXK_OUTPUT_OR_IN_PLACE},
        {"bias", job->bias, MXK_INPUT},
        {"weight", job->weight, MXK_INPUT},
        {"norm_bias", job->norm_bias, MXK_INPUT},
        {"mean", job->mean, MXK_OUTPUT},
        {"inv_std", job->inv_std, MXK_OUTPUT},
        {"scales", call.params.scales, MXK_OUTPUT},
        {"global_scale", job->mx ? call.mx.params.global_scale : NULL, MXK_INPUT},
        {"global_scale_out", job->mx ? call.mx.params.global_scale_out : NULL, MXK_OUTPUT},
    };
    MXK_TRY(mxk_check_memory(operands, MXK_COUNT(operands)));

    const mxk_kernel_key key = {centres ? MXK_OP_LAYER_NORM : MXK_OP_RMS_NORM, x->device.type,
                                mxk_layout_of(operands, MXK_COUNT(operands)), x->dtype};
    return mxk_run_kernel(context, &key, job);
}

static mxk_status infer_outputs(const mxk_tensor *x, const mxk_norm_params *params, bool centres,
                                mxk_tensor *out, mxk_tensor *scales, mxk_tensor *stats) {
    norm_call call;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(infer(x, params, centres, &call));
    if (stats) infer_stats(&call.job, stats);
    if (scales && call.params.mx_quant) *scales = call.mx.scales;
    *out = call.params.mx_quant ? call.mx.target : call.y;
    return MXK_OK;
}

mxk_status mxk_rms_norm(const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out) {
    MXK_ENTRY(normalise(context, x, params, out, false));
}

mxk_status mxk_layer_norm(const mxk_context *context, const mxk_tensor *x,
                          const mxk_norm_params *params, const mxk_tensor *out) {
    MXK_ENTRY(normalise(context, x, params, out, true));
}

mxk_status mxk_rms_norm_infer(const mxk_tensor *x, const mxk_norm_params *params, mxk_tensor *out,
                              mxk_tensor *scales, mxk_tensor *stats) {
    MXK_ENTRY(infer_outputs(x, params, false, out, scales, stats));
}

mxk_status mxk_layer_norm_infer(const mxk_tensor *x, const mxk_norm_params *params, mxk_tensor *out,
                                mxk_tensor *scales, mxk_tensor *stats) {
    MXK_ENTRY(infer_outputs(x, params, true, out, scales, stats));
}
