/* The functions of mxk_mx_tensor, which are those of mxk_mx_params on its fields. */
#include "core/check.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/mx/params.h"

static mxk_status params_of(const mxk_mx_tensor *q, mxk_scale_rule rule, mxk_mx_params *params) {
    MXK_TRY(MXK_CHECK_SIZE("q", q, MXK_MX_TENSOR));
    MXK_TRY(mxk_check_not_null("params", params));
    if (q->format < 1 || (int)q->format > mxk_last_format)
        return MXK_FAIL(MXK_ERROR_VALUE, "format is %d, which is no mxk_format", (int)q->format);
    MXK_TRY(mxk_check_enum("rule", "mxk_scale_rule", (int)rule, mxk_last_rule));
    MXK_TRY(mxk_rule_for(q->format, rule, &rule));
    const mxk_format_row *format = &mxk_formats[q->format];
    *params = (mxk_mx_params)MXK_MX_PARAMS(format->element);
    params->axis = q->axis;
    params->block_size = q->block_size ? q->block_size : format->block_size;
    params->scale_rule = rule;
    params->scale_layout = q->scale_layout;
    /* One that the format does not take is refused by the call. */
    if (q->global_scale.dtype) params->global_scale = &q->global_scale;
    return MXK_OK;
}

mxk_status mxk_mx_tensor_params(const mxk_mx_tensor *q, mxk_scale_rule rule,
                                mxk_mx_params *params) {
    return mxk_report(__func__, params_of(q, rule, params));
}

mxk_status mxk_mx_tensor_infer(const mxk_tensor *x, mxk_mx_tensor *q) {
    mxk_mx_params params;
    MXK_TRY(mxk_report(__func__, params_of(q, MXK_SCALE_FLOOR, &params)));
    MXK_TRY(mxk_mx_quantize_infer(x, &params, &q->data, &q->scales));
    q->block_size = params.block_size;
    q->global_scale = (mxk_tensor){0};
    if (mxk_mx_has_global_scale(&params))
        mxk_init_contiguous(&q->global_scale, q->data.device, MXK_F32, 0, NULL);
    return MXK_OK;
}

mxk_status mxk_mx_tensor_quantize(const mxk_context *context, const mxk_tensor *x,
                                  mxk_scale_rule rule, const mxk_mx_tensor *q) {
    mxk_mx_params params;
    MXK_TRY(mxk_report(__func__, params_of(q, rule, &params)));
    params.global_scale_out = params.global_scale;
    params.global_scale = NULL;
    return mxk_mx_quantize(context, x, &params, &q->data, &q->scales);
}

mxk_status mxk_mx_tensor_dequantize(const mxk_context *context, const mxk_mx_tensor *q,
                                    const mxk_tensor *out) {
    mxk_mx_params params;
    MXK_TRY(mxk_report(__func__, params_of(q, MXK_SCALE_FLOOR, &params)));
    return mxk_mx_dequantize(context, &q->data, &q->scales, &params, out);
}
