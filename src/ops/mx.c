/* mxk_mx_quantize and mxk_mx_dequantize: check, infer, build the job, pick a kernel. */
#include <inttypes.h>

#include "core/check.h"
#include "core/context.h"
#include "core/registry.h"
#include "core/status.h"
#include "core/tensor.h"
#include "jobs/mx.h"
#include "ops/entry.h"
#include "ops/mx_params.h"

/* A call on its way from arguments to a job. */
typedef struct mx_call {
    mxk_mx_params params;
    mxk_tensor target, scales; /* as inferred */
    mxk_mx_job job;
} mx_call;

static mxk_scale_grid scale_grid(const mxk_mx_params *params, const mxk_tensor *source, int axis) {
    static const int block_multiple[] = {[MXK_SCALES_PLAIN] = 1,
                                         [MXK_SCALES_PAIRED] = 2,
                                         [MXK_SCALES_SWIZZLED] = MXK_SWIZZLE_BLOCKS};
    mxk_scale_grid grid = {.layout = params->scale_layout, .outer = 1, .inner = 1};
    for (int d = 0; d < axis; d++) grid.outer *= source->shape[d];
    for (int d = axis + 1; d < source->rank; d++) grid.inner *= source->shape[d];
    grid.blocks = mxk_div_up(source->shape[axis], params->block_size);
    grid.padded_blocks = mxk_round_up(grid.blocks, block_multiple[grid.layout]);
    return grid;
}

static mxk_status infer_scales(const char *name, const mxk_tensor *source, mx_call *call) {
    const mxk_scale_grid *grid = &call->job.grid;
    int rank = source->rank;
    int64_t shape[MXK_MAX_RANK];
    memcpy(shape, source->shape, sizeof shape);
    switch (grid->layout) {
    case MXK_SCALES_PLAIN: shape[call->job.axis] = grid->blocks; break;
    case MXK_SCALES_PAIRED:
        if (rank == MXK_MAX_RANK)
            return MXK_FAIL(MXK_ERROR_SHAPE,
                            "%s has rank %d; paired scales add a dimension, so the most is %d",
                            name, rank, rank - 1);
        shape[call->job.axis] = grid->padded_blocks / 2;
        shape[rank++] = 2;
        break;
    case MXK_SCALES_SWIZZLED:
        rank = 1;
        shape[0] = mxk_round_up(grid->outer * grid->inner, MXK_SWIZZLE_LINES) * grid->padded_blocks;
        break;
    }
    mxk_init_contiguous(&call->scales, source->device, mxk_mx_scale_dtype(&call->params), rank,
                        shape);
    return mxk_check_view("scales", &call->scales);
}

/* The shapes, which are the same in both directions. */
static mxk_status infer(const char *name, const mxk_tensor *source, mxk_dtype target_dtype,
                        mx_call *call) {
    MXK_TRY(mxk_check_axis(name, source, call->params.axis, &call->job.axis));
    const int64_t last = source->shape[source->rank - 1];
    if (mxk_dtype_bits(call->params.element) == 4 && last % 2)
        return MXK_FAIL(MXK_ERROR_SHAPE,
                        "%s has a last dimension of %" PRId64
                        "; FP4 packs pairs, so it must be even",
                        name, last);
    mxk_init_contiguous(&call->target, source->device, target_dtype, source->rank, source->shape);
    call->job.grid = scale_grid(&call->params, source, call->job.axis);
    return infer_scales(name, source, call);
}

static mxk_status infer_quantize(const mxk_tensor *x, const mxk_mx_params *params, mx_call *call) {
    MXK_TRY(mxk_check_view("x", x));
    MXK_TRY(mxk_mx_read_params(params, &call->params));
    MXK_TRY(mxk_check_float("x", x->dtype));
    return infer("x", x, call->params.element, call);
}

static mxk_status infer_dequantize(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype, mx_call *call) {
    MXK_TRY(mxk_check_view("data", data));
    MXK_TRY(mxk_mx_read_params(params, &call->params));
    MXK_TRY(mxk_check_float("out", dtype));
    if (data->dtype != call->params.element)
        return MXK_FAIL(MXK_ERROR_DTYPE, "data has dtype %s, but element is %s",
                        mxk_dtype_name(data->dtype), mxk_dtype_name(call->params.element));
    MXK_TRY(infer("data", data, dtype, call));
    return mxk_check_matches("scales", scales, &call->scales);
}

static mxk_status check_global_scale(const char *name, const mxk_tensor *tensor) {
    if (!tensor) return MXK_OK;
    MXK_TRY(mxk_check_view(name, tensor));
    if (tensor->dtype != MXK_F32)
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %s; it must be f32", name,
                        mxk_dtype_name(tensor->dtype));
    if (mxk_numel(tensor) != 1)
        return MXK_FAIL(MXK_ERROR_SHAPE, "%s has shape %s; it must have one element", name,
                        mxk_format_shape(tensor).text);
    return MXK_OK;
}

enum { SOURCE, TARGET, SCALES, GLOBAL_SCALE, GLOBAL_SCALE_OUT, OPERANDS };

static void *data_of(const mxk_operand *operand) {
    return operand->tensor ? operand->tensor->data : NULL;
}

/* `values` is the operand that is not quantised. */
static mxk_status run(const char *op, const mxk_context *given, const mxk_operand *operands,
                      const mxk_tensor *values, mx_call *call) {
    mxk_context context;
    MXK_TRY(mxk_context_read(given, &context));
    for (int i = GLOBAL_SCALE; i < OPERANDS; i++)
        MXK_TRY(check_global_scale(operands[i].name, operands[i].tensor));
    MXK_TRY(mxk_check_memory(operands, OPERANDS));

    mxk_mx_job *job = &call->job;
    mxk_mx_resolve_codec(&call->params, values, job->axis, &job->codec);
    job->source = operands[SOURCE].tensor;
    job->target = operands[TARGET].tensor;
    job->scales = operands[SCALES].tensor;
    job->global_scale = data_of(&operands[GLOBAL_SCALE]);
    job->global_scale_out = data_of(&operands[GLOBAL_SCALE_OUT]);

    const bool contiguous = mxk_is_contiguous(job->source) && mxk_is_contiguous(job->scales);
    const mxk_kernel_key key = {op, values->device.type,
                                contiguous ? MXK_LAYOUT_CONTIGUOUS : MXK_LAYOUT_STRIDED,
                                values->dtype};
    const mxk_kernel *kernel;
    MXK_TRY(mxk_find_kernel(&key, &kernel));
    return kernel->run(&context, job);
}

static mxk_status quantize(const mxk_context *context, const mxk_tensor *x,
                           const mxk_mx_params *params, const mxk_tensor *data,
                           const mxk_tensor *scales) {
    mx_call call;
    MXK_TRY(infer_quantize(x, params, &call));
    MXK_TRY(mxk_check_matches("data", data, &call.target));
    MXK_TRY(mxk_check_matches("scales", scales, &call.scales));
    const mxk_tensor *global = call.params.global_scale, *global_out = call.params.global_scale_out;
    if (call.params.scale_rule == MXK_SCALE_NVFP4 && !global && !global_out)
        return MXK_FAIL(MXK_ERROR_NULL, "global_scale and global_scale_out are both NULL; NVFP4 "
                                        "needs a global scale, or a place for the computed one");
    const mxk_operand operands[OPERANDS] = {{"x", x, false},
                                            {"data", data, true},
                                            {"scales", scales, true},
                                            {"global_scale", global, false},
                                            {"global_scale_out", global_out, true}};
    return run(MXK_OP_MX_QUANTIZE, context, operands, x, &call);
}

static mxk_status dequantize(const mxk_context *context, const mxk_tensor *data,
                             const mxk_tensor *scales, const mxk_mx_params *params,
                             const mxk_tensor *out) {
    mx_call call;
    MXK_TRY(mxk_check_not_null("out", out));
    MXK_TRY(infer_dequantize(data, scales, params, out->dtype, &call));
    MXK_TRY(mxk_check_matches("out", out, &call.target));
    if (call.params.scale_rule == MXK_SCALE_NVFP4)
        MXK_TRY(mxk_check_not_null("global_scale", call.params.global_scale));
    const mxk_operand operands[OPERANDS] = {{"data", data, false},
                                            {"out", out, true},
                                            {"scales", scales, false},
                                            {"global_scale", call.params.global_scale, false}};
    return run(MXK_OP_MX_DEQUANTIZE, context, operands, out, &call);
}

static mxk_status quantize_infer(const mxk_tensor *x, const mxk_mx_params *params, mxk_tensor *data,
                                 mxk_tensor *scales) {
    mx_call call;
    MXK_TRY(mxk_check_not_null("data", data));
    MXK_TRY(mxk_check_not_null("scales", scales));
    MXK_TRY(infer_quantize(x, params, &call));
    *data = call.target;
    *scales = call.scales;
    return MXK_OK;
}

static mxk_status dequantize_infer(const mxk_tensor *data, const mxk_tensor *scales,
                                   const mxk_mx_params *params, mxk_dtype dtype, mxk_tensor *out) {
    mx_call call;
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
