/* mxk_put_along_axis and mxk_take_along_axis: check, infer, build the job, pick a kernel. */
#include "core/check.h"
#include "core/context.h"
#include "core/operands.h"
#include "core/registry.h"
#include "core/sized.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/index_shapes.h"

/* A call on its way from arguments to a job. */
typedef struct index_call {
    const mxk_tensor *arr, *indices, *values; /* a take has no values */
    mxk_tensor result;                        /* contiguous */
    mxk_index_job job;
} index_call;

static mxk_status read_put_params(const mxk_put_params *given, mxk_put_params *params) {
    static const mxk_sized_type type = {
        "MXK_PUT_PARAMS", MXK_SIZE_THROUGH(mxk_put_params, reserved), sizeof(mxk_put_params)};
    MXK_TRY(mxk_sized_read(&type, "params", given, params));
    MXK_TRY(mxk_check_enum("reduce", "mxk_reduce", (int)params->reduce, MXK_REDUCE_AMAX));
    MXK_TRY(mxk_check_flag("include_self", params->include_self));
    MXK_TRY(mxk_check_flag("broadcast", params->broadcast));
    MXK_TRY(mxk_check_flag("propagate_nan", params->propagate_nan));
    if (!params->reserved) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "reserved is %d; it must be 0", params->reserved);
}

static mxk_status infer_put(const mxk_tensor *arr, const mxk_tensor *indices,
                            const mxk_tensor *values, const mxk_put_params *given,
                            index_call *call) {
    mxk_put_params params;
    mxk_index_job *job = &call->job;
    MXK_TRY(read_put_params(given, &params));
    MXK_TRY(mxk_shape_indices(arr, indices, params.axis, params.broadcast, job));
    if (params.reduce != MXK_REDUCE_ASSIGN && !mxk_number_bytes(arr->dtype))
        return MXK_FAIL(MXK_ERROR_DTYPE,
                        "arr has dtype %s, which can only be assigned; to reduce, it must be f64, "
                        "f32, f16, bf16, int8, uint8, int16, int32 or int64",
                        mxk_dtype_name(arr->dtype));
    MXK_TRY(mxk_shape_values(values, arr->dtype, params.broadcast, job));
    job->puts = true;
    job->reduction = (mxk_reduction){arr->dtype, params.reduce, params.propagate_nan};
    job->include_self = params.include_self;
    call->arr = arr;
    call->indices = indices;
    call->values = values;
    mxk_init_contiguous(&call->result, arr->device, arr->dtype, arr->rank, arr->shape);
    return MXK_OK;
}

static mxk_status infer_take(const mxk_tensor *arr, const mxk_tensor *indices,
                             const mxk_take_params *given, index_call *call) {
    static const mxk_sized_type type = {
        "MXK_TAKE_PARAMS", MXK_SIZE_THROUGH(mxk_take_params, broadcast), sizeof(mxk_take_params)};
    mxk_take_params params;
    mxk_index_job *job = &call->job;
    MXK_TRY(mxk_sized_read(&type, "params", given, &params));
    MXK_TRY(mxk_check_flag("broadcast", params.broadcast));
    MXK_TRY(mxk_shape_indices(arr, indices, params.axis, params.broadcast, job));
    job->puts = false;
    job->reduction = (mxk_reduction){arr->dtype, MXK_REDUCE_ASSIGN, true};
    job->include_self = true;
    call->arr = arr;
    call->indices = indices;
    call->values = NULL;
    mxk_init_contiguous(&call->result, arr->device, arr->dtype, arr->rank,
                        job->views[MXK_INDICES].shape);
    return MXK_OK;
}

static mxk_status give_result(const index_call *call, mxk_tensor *out) {
    MXK_TRY(mxk_check_not_null("out", out));
    *out = call->result;
    return MXK_OK;
}

/* Runs the job or, given somewhere to say it, only asks how much scratch it needs. */
static mxk_status dispatch(const mxk_context *given, index_call *call, const mxk_tensor *out,
                           size_t *scratch_bytes) {
    mxk_index_job *job = &call->job;
    const mxk_tensor *arr = call->arr;
    mxk_context context;
    MXK_TRY(mxk_check_matches("out", out, &call->result));
    MXK_TRY(mxk_context_read(given, &context));
    mxk_tensor scratch = mxk_vector(context.scratch, MXK_U8, (int64_t)context.scratch_bytes);
    scratch.device = arr->device;
    const mxk_operand operands[] = {
        {"arr", arr, MXK_INPUT},
        {"out", out, job->puts ? MXK_OUTPUT_OR_IN_PLACE : MXK_STRIDED_OUTPUT},
        {"indices", call->indices, MXK_INPUT},
        {"values", call->values, MXK_INPUT},
        {"context->scratch", context.scratch ? &scratch : NULL, MXK_OUTPUT},
    };
    MXK_TRY((scratch_bytes ? mxk_check_strides : mxk_check_memory)(operands, MXK_COUNT(operands)));

    mxk_shape_lines(job->puts ? out : arr, job);
    if (!job->puts) job->views[MXK_VALUES] = *out;
    job->arr = arr->data == out->data ? NULL : arr;
    job->out = out;

    const bool moves = job->reduction.reduce == MXK_REDUCE_ASSIGN;
    const mxk_kernel_key key = {job->puts ? MXK_OP_PUT_ALONG_AXIS : MXK_OP_TAKE_ALONG_AXIS,
                                arr->device.type, mxk_layout_of(operands, MXK_COUNT(operands)),
                                moves ? mxk_dtype_as_bits(arr->dtype) : arr->dtype};
    const mxk_kernel *kernel;
    MXK_TRY(mxk_find_kernel(&key, &kernel));
    if (!scratch_bytes) return kernel->run(&context, job);
    *scratch_bytes = kernel->scratch_bytes ? kernel->scratch_bytes(&context, job) : 0;
    return MXK_OK;
}

static mxk_status ask_scratch(const mxk_context *context, index_call *call, const mxk_tensor *out,
                              size_t *bytes) {
    MXK_TRY(mxk_check_not_null("bytes", bytes));
    return dispatch(context, call, out, bytes);
}

mxk_status mxk_put_along_axis(const mxk_context *context, const mxk_tensor *arr,
                              const mxk_tensor *indices, const mxk_tensor *values,
                              const mxk_put_params *params, const mxk_tensor *out) {
    index_call call;
    const mxk_status inferred = infer_put(arr, indices, values, params, &call);
    MXK_ENTRY(inferred ? inferred : dispatch(context, &call, out, NULL));
}

mxk_status mxk_take_along_axis(const mxk_context *context, const mxk_tensor *arr,
                               const mxk_tensor *indices, const mxk_take_params *params,
                               const mxk_tensor *out) {
    index_call call;
    const mxk_status inferred = infer_take(arr, indices, params, &call);
    MXK_ENTRY(inferred ? inferred : dispatch(context, &call, out, NULL));
}

mxk_status mxk_put_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                    const mxk_tensor *values, const mxk_put_params *params,
                                    mxk_tensor *out) {
    index_call call;
    const mxk_status inferred = infer_put(arr, indices, values, params, &call);
    MXK_ENTRY(inferred ? inferred : give_result(&call, out));
}

mxk_status mxk_take_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                     const mxk_take_params *params, mxk_tensor *out) {
    index_call call;
    const mxk_status inferred = infer_take(arr, indices, params, &call);
    MXK_ENTRY(inferred ? inferred : give_result(&call, out));
}

mxk_status mxk_put_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                      const mxk_tensor *indices, const mxk_tensor *values,
                                      const mxk_put_params *params, const mxk_tensor *out,
                                      size_t *bytes) {
    index_call call;
    const mxk_status inferred = infer_put(arr, indices, values, params, &call);
    MXK_ENTRY(inferred ? inferred : ask_scratch(context, &call, out, bytes));
}

mxk_status mxk_take_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                       const mxk_tensor *indices, const mxk_take_params *params,
                                       const mxk_tensor *out, size_t *bytes) {
    index_call call;
    const mxk_status inferred = infer_take(arr, indices, params, &call);
    MXK_ENTRY(inferred ? inferred : ask_scratch(context, &call, out, bytes));
}
