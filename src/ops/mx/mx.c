/* mxk_mx_quantize and mxk_mx_dequantize. */
#include "core/check.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/mx/job.h"
#include "ops/mx/params.h"
#include "ops/ops.h"

static mxk_status infer_quantize(mxk_launch *launch) {
    const mxk_mx_params *params = &launch->options.mx.params;
    const mxk_tensor *x = launch->tensors[MXK_MX_SOURCE];
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_mx_check_params(params));
    MXK_TRY(mxk_check_float(launch->op->name, "x", launch->key_dtype = x->dtype));
    MXK_TRY(mxk_mx_infer(launch, params, x, x->dtype, &launch->job.mx));
    mxk_init_contiguous(&launch->codes, x->device, params->element, x->rank, x->shape);
    launch->expected[MXK_MX_TARGET] = &launch->codes;
    launch->expected[MXK_MX_SCALES] = &launch->scales;
    return mxk_mx_infer_global(launch, params, MXK_MX_GLOBAL_SCALE);
}

static mxk_status resolve_quantize(mxk_launch *launch) {
    if (!mxk_mx_has_global_scale(&launch->options.mx.params) ||
        launch->tensors[MXK_MX_GLOBAL_SCALE] || launch->tensors[MXK_MX_GLOBAL_SCALE_OUT])
        return MXK_OK;
    return MXK_FAIL(MXK_ERROR_NULL, "global_scale and global_scale_out are both NULL; NVFP4 needs "
                                    "a global scale, or a place for the computed one");
}

static mxk_status infer_dequantize(mxk_launch *launch) {
    const mxk_mx_params *params = &launch->options.mx.params;
    const mxk_tensor *data = launch->tensors[MXK_MX_SOURCE];
    const mxk_dtype dtype = launch->key_dtype = launch->options.mx.out_dtype;
    MXK_TRY(mxk_check_view("data", data));
    MXK_TRY(mxk_mx_check_params(params));
    MXK_TRY(mxk_check_float(launch->op->name, "out", dtype));
    if (data->dtype != params->element)
        return MXK_FAIL(MXK_ERROR_DTYPE, "data has dtype %s, but element is %s",
                        mxk_dtype_name(data->dtype), mxk_dtype_name(params->element));
    MXK_TRY(mxk_mx_infer(launch, params, data, dtype, &launch->job.mx));
    MXK_TRY(mxk_check_matches("scales", launch->tensors[MXK_MX_SCALES], &launch->scales));
    mxk_init_contiguous(&launch->values, data->device, dtype, data->rank, data->shape);
    launch->expected[MXK_MX_TARGET] = &launch->values;
    return mxk_mx_infer_global(launch, params, MXK_MX_GLOBAL_SCALE);
}

static mxk_status resolve_dequantize(mxk_launch *launch) {
    if (!mxk_mx_has_global_scale(&launch->options.mx.params)) return MXK_OK;
    return mxk_check_not_null("global_scale", launch->tensors[MXK_MX_GLOBAL_SCALE]);
}

static void bind(mxk_job *job, mxk_tensors tensors) {
    job->mx.source = tensors[MXK_MX_SOURCE];
    mxk_mx_bind(&job->mx, tensors[MXK_MX_TARGET], tensors + MXK_MX_SCALES);
}

static const mxk_operand quantize_operands[] = {{"x", MXK_INPUT},
                                                {"data", MXK_OUTPUT},
                                                {"scales", MXK_OUTPUT},
                                                {"global_scale", MXK_INPUT_OR_HOST_NUMBER},
                                                {"global_scale_out", MXK_OUTPUT}};
static const mxk_operand dequantize_operands[] = {{"data", MXK_INPUT},
                                                  {"out", MXK_OUTPUT},
                                                  {"scales", MXK_INPUT},
                                                  {"global_scale", MXK_INPUT_OR_HOST_NUMBER}};

const mxk_op mxk_op_mx_quantize = {
    MXK_OP_MX_QUANTIZE, quantize_operands, MXK_COUNT(quantize_operands),
    infer_quantize,     resolve_quantize,  bind};
const mxk_op mxk_op_mx_dequantize = {
    MXK_OP_MX_DEQUANTIZE, dequantize_operands, MXK_COUNT(dequantize_operands),
    infer_dequantize,     resolve_dequantize,  bind};

static mxk_status start(mxk_launch *launch, const mxk_op *op, const mxk_tensor *source,
                        const mxk_tensor *scales, const mxk_mx_params *params) {
    mxk_launch_start(launch, op);
    launch->tensors[MXK_MX_SOURCE] = source;
    launch->tensors[MXK_MX_SCALES] = scales;
    return mxk_mx_read_params("params", params, &launch->options.mx.params);
}

static mxk_status quantize(const mxk_context *context, const mxk_tensor *x,
                           const mxk_mx_params *params, const mxk_tensor *data,
                           const mxk_tensor *scales) {
    mxk_launch launch;
    MXK_TRY(start(&launch, &mxk_op_mx_quantize, x, scales, params));
    launch.tensors[MXK_MX_TARGET] = data;
    launch.tensors[MXK_MX_GLOBAL_SCALE] = launch.options.mx.params.global_scale;
    launch.tensors[MXK_MX_GLOBAL_SCALE_OUT] = launch.options.mx.params.global_scale_out;
    return mxk_launch_now(&launch, context);
}

static mxk_status dequantize(const mxk_context *context, const mxk_tensor *data,
                             const mxk_tensor *scales, const mxk_mx_params *params,
                             const mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(start(&launch, &mxk_op_mx_dequantize, data, scales, params));
    launch.options.mx.out_dtype = out->dtype;
    launch.tensors[MXK_MX_TARGET] = out;
    launch.tensors[MXK_MX_GLOBAL_SCALE] = launch.options.mx.params.global_scale;
    return mxk_launch_now(&launch, context);
}

static mxk_status quantize_infer(const mxk_tensor *x, const mxk_mx_params *params, mxk_tensor *data,
                                 mxk_tensor *scales) {
    mxk_launch launch;
    MXK_TRY(mxk_check_not_null("data", data));
    MXK_TRY(mxk_check_not_null("scales", scales));
    MXK_TRY(start(&launch, &mxk_op_mx_quantize, x, NULL, params));
    MXK_TRY(mxk_launch_infer(&launch));
    *data = launch.codes;
    *scales = launch.scales;
    return MXK_OK;
}

static mxk_status dequantize_infer(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype, mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(start(&launch, &mxk_op_mx_dequantize, data, scales, params));
    launch.options.mx.out_dtype = dtype;
    MXK_TRY(mxk_launch_infer(&launch));
    *out = launch.values;
    return MXK_OK;
}

mxk_status mxk_mx_quantize_infer(const mxk_tensor *x, const mxk_mx_params *params, mxk_tensor *data,
                                 mxk_tensor *scales) {
    MXK_ENTRY(quantize_infer(x, params, data, scales));
}

mxk_status mxk_mx_quantize(const mxk_context *context, const mxk_tensor *x,
                           const mxk_mx_params *params, const mxk_tensor *data,
                           const mxk_tensor *scales) {
    MXK_ENTRY(quantize(context, x, params, data, scales));
}

mxk_status mxk_mx_dequantize_infer(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype, mxk_tensor *out) {
    MXK_ENTRY(dequantize_infer(data, scales, params, dtype, out));
}

mxk_status mxk_mx_dequantize(const mxk_context *context, const mxk_tensor *data,
                             const mxk_tensor *scales, const mxk_mx_params *params,
                             const mxk_tensor *out) {
    MXK_ENTRY(dequantize(context, data, scales, params, out));
}
