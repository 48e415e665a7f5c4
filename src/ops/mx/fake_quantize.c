/* mxk_mx_fake_quantize. */
#include "core/check.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/mx/mx.h"

enum { X, OUT, GLOBAL_SCALE, OPERANDS };

static const mxk_slot slots[] = {
    {"x", MXK_IN(MXK_FLOAT_DTYPES)},
    {"out", MXK_OUT_AS(MXK_OUTPUT_OR_IN_PLACE, MXK_FLOAT_DTYPES, 0)},
    MXK_MX_GLOBAL_SCALE_SLOT,
    MXK_MX_FORMAT(0, 0),
    MXK_MX_BLOCKS(0),
    MXK_MX_ENCODING(0),
    MXK_MX_TRAINING,
};

static const mxk_mx_options defaults = MXK_MX_DEFAULTS;

static mxk_status complete(mxk_launch *launch) {
    return mxk_mx_complete_quantizing(launch, GLOBAL_SCALE);
}

static mxk_status infer(mxk_launch *launch) {
    const mxk_mx_params *params = mxk_options_of(launch);
    const mxk_tensor *x = launch->tensors[X];
    mxk_fake_quantize_job *job = mxk_job_of(launch);
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_mx_check_params(params));
    MXK_TRY(mxk_check_float(mxk_op_name(launch), "x", launch->key_dtype = x->dtype));
    mxk_tensor unused_scales;
    MXK_TRY(mxk_mx_infer_quantizing(params, x, &job->quantize, &unused_scales));
    job->has_global_scale = mxk_mx_has_global_scale(params);
    mxk_expect(launch, OUT, x->dtype, x, x->rank);
    return mxk_mx_infer_global(launch, params, GLOBAL_SCALE);
}

static mxk_status resolve(mxk_launch *launch) {
    if (mxk_is_contiguous(launch->tensors[OUT])) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_STRIDED, "out is strided; this output must be contiguous");
}

static void bind(void *job, mxk_tensors tensors) {
    mxk_fake_quantize_job *fake = job;
    fake->quantize.source = tensors[X];
    mxk_mx_bind(&fake->quantize, tensors[OUT],
                (const mxk_tensor *[]){NULL, tensors[GLOBAL_SCALE], NULL});
}

const mxk_op mxk_op_mx_fake_quantize = {
    MXK_OP(MXK_OP_MX_FAKE_QUANTIZE, slots, OPERANDS, defaults, mxk_fake_quantize_job),
    .complete = complete,
    .infer = infer,
    .resolve = resolve,
    .bind = bind,
};

static mxk_status start(mxk_launch *launch, const mxk_tensor *x, const mxk_mx_params *params,
                        const mxk_tensor *out) {
    MXK_TRY(
        mxk_mx_read_params("params", params, mxk_launch_start(launch, &mxk_op_mx_fake_quantize)));
    if (params->scale_layout != MXK_SCALE_LAYOUT_PLAIN || params->global_scale_out)
        return MXK_FAIL(MXK_ERROR_VALUE, "%s is set, but this op gives no scales",
                        params->global_scale_out ? "global_scale_out" : "scale_layout");
    launch->tensors[X] = x;
    launch->tensors[OUT] = out;
    launch->tensors[GLOBAL_SCALE] = params->global_scale;
    return MXK_OK;
}

static mxk_status run(const mxk_context *context, const mxk_tensor *x, const mxk_mx_params *params,
                      const mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start(&launch, x, params, out));
    return mxk_launch_now(&launch, context);
}

static mxk_status infer_out(const mxk_tensor *x, const mxk_mx_params *params, mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start(&launch, x, params, NULL));
    return mxk_launch_output(&launch, OUT, out);
}

static mxk_status scratch(const mxk_context *context, const mxk_tensor *x,
                          const mxk_mx_params *params, const mxk_tensor *out, size_t *bytes) {
    mxk_launch launch;
    MXK_TRY(start(&launch, x, params, out));
    return mxk_launch_ask_scratch(&launch, context, bytes);
}

mxk_status mxk_mx_fake_quantize(const mxk_context *context, const mxk_tensor *x,
                                const mxk_mx_params *params, const mxk_tensor *out) {
    MXK_ENTRY(run(context, x, params, out));
}

mxk_status mxk_mx_fake_quantize_infer(const mxk_tensor *x, const mxk_mx_params *params,
                                      mxk_tensor *out) {
    MXK_ENTRY(infer_out(x, params, out));
}

mxk_status mxk_mx_fake_quantize_scratch(const mxk_context *context, const mxk_tensor *x,
                                        const mxk_mx_params *params, const mxk_tensor *out,
                                        size_t *bytes) {
    MXK_ENTRY(scratch(context, x, params, out, bytes));
}
