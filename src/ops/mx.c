/* mxk_mx_quantize and mxk_mx_dequantize: check, infer, build the job, pick a kernel. */
#include "core/check.h"
#include "core/operands.h"
#include "core/registry.h"
#include "ops/entry.h"
#include "ops/mx_call.h"
#include "ops/mx_params.h"

static mxk_status infer_quantize(const mxk_tensor *x, const mxk_mx_params *params,
                                 mxk_mx_call *call) {
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_mx_read_params("params", params, &call->params));
    MXK_TRY(mxk_check_float("x", x->dtype));
    return mxk_mx_infer(call, "x", x, call->params.element);
}

static mxk_status infer_dequantize(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype,
                                   mxk_mx_call *call) {
    MXK_TRY(mxk_check_view("data", data));
    MXK_TRY(mxk_mx_read_params("params", params, &call->params));
    MXK_TRY(mxk_check_float("out", dtype));
    if (data->dtype != call->params.element)
        return MXK_FAIL(MXK_ERROR_DTYPE, "data has dtype %s, but element is %s",
                        mxk_dtype_name(data->dtype), mxk_dtype_name(call->params.element));
    MXK_TRY(mxk_mx_infer(call, "data", data, dtype));
    return mxk_check_matches("scales", scales, &call->scales);
}

static mxk_status quantize(const mxk_context *context, const mxk_tensor *x,
                           const mxk_mx_params *params, const mxk_tensor *data,
                           const mxk_tensor *scales) {
    mxk_mx_call call;
    MXK_TRY(infer_quantize(x, params, &call));
    MXK_TRY(mxk_check_matches("data", data, &call.target));
    MXK_TRY(mxk_check_matches("scales", scales, &call.scales));
    const mxk_tensor *global = call.params.global_scale, *global_out = call.params.global_scale_out;
    if (call.params.scale_rule == MXK_SCALE_NVFP4 && !global && !global_out)
        return MXK_FAIL(MXK_ERROR_NULL, "global_scale and global_scale_out are both NULL; NVFP4 "
                                        "needs a global scale, or a place for the computed one");
    MXK_TRY(mxk_mx_bind(&call, x, data, scales));
    const mxk_operand operands[] = {{"x", x, MXK_INPUT},
                                    {"data", data, MXK_OUTPUT},
                                    {"scales", scales, MXK_OUTPUT},
                                    {"global_scale", global, MXK_INPUT},
                                    {"global_scale_out", global_out, MXK_OUTPUT}};
    MXK_TRY(mxk_check_memory(operands, MXK_COUNT(operands)));
    const mxk_kernel_key key = {MXK_OP_MX_QUANTIZE, x->device.type,
                                mxk_layout_of(operands, MXK_COUNT(operands)), x->dtype};
    return mxk_run_kernel(context, &key, &call.job);
}

static mxk_status dequantize(const mxk_context *context, const mxk_tensor *data,
                             const mxk_tensor *scales, const mxk_mx_params *params,
                             const mxk_tensor *out) {
    mxk_mx_call call;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(infer_dequantize(data, scales, params, out->dtype, &call));
    MXK_TRY(mxk_check_matches("out", out, &call.target));
    if (call.params.scale_rule == MXK_SCALE_NVFP4)
        MXK_TRY(mxk_check_not_null("global_scale", call.params.global_scale));
    call.params.global_scale_out = NULL;
    MXK_TRY(mxk_mx_bind(&call, data, out, scales));
    const mxk_operand operands[] = {{"data", data, MXK_INPUT},
                                    {"out", out, MXK_OUTPUT},
                                    {"scales", scales, MXK_INPUT},
                                    {"global_scale", call.params.global_scale, MXK_INPUT}};
    MXK_TRY(mxk_check_memory(operands, MXK_COUNT(operands)));
    const mxk_kernel_key key = {MXK_OP_MX_DEQUANTIZE, data->device.type,
                                mxk_layout_of(operands, MXK_COUNT(operands)), out->dtype};
    return mxk_run_kernel(context, &key, &call.job);
}

static mxk_status quantize_infer(const mxk_tensor *x, const mxk_mx_params *params, mxk_tensor *data,
                                 mxk_tensor *scales) {
    mxk_mx_call call;
    MXK_TRY(mxk_check_not_null("data", data));
    MXK_TRY(mxk_check_not_null("scales", scales));
    MXK_TRY(infer_quantize(x, params, &call));
    *data = call.target;
    *scales = call.scales;
    return MXK_OK;
}

static mxk_status dequantize_infer(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype, mxk_tensor *out) {
    mxk_mx_call call;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(infer_dequantize(data, scales, params, dtype, &call));
    *out = call.target;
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
