/* mxk_put_along_axis and mxk_take_along_axis. */
#include "core/check.h"
#include "core/context.h"
#include "core/tensor.h"
#include "ops/entry.h"
#include "ops/index/shapes.h"
#include "ops/ops.h"

static mxk_status infer_indices(mxk_launch *launch) {
    const mxk_put_params *params = &launch->options.index.params;
    mxk_index_job *job = &launch->job.index;
    job->wraps = launch->options.index.wraps;
    launch->expected[MXK_INDEX_OUT] = &launch->values;
    MXK_TRY(mxk_check_flag("broadcast", params->broadcast));
    return mxk_shape_indices(launch->tensors[MXK_INDEX_ARR], launch->tensors[MXK_INDEX_INDICES],
                             params->axis, params->broadcast, job);
}

static mxk_status infer_put(mxk_launch *launch) {
    const mxk_put_params *params = &launch->options.index.params;
    const mxk_tensor *arr = launch->tensors[MXK_INDEX_ARR];
    mxk_index_job *job = &launch->job.index;
    MXK_TRY(mxk_check_enum("reduce", "mxk_reduce", (int)params->reduce, MXK_REDUCE_AMAX));
    MXK_TRY(mxk_check_flag("include_self", params->include_self));
    MXK_TRY(mxk_check_flag("propagate_nan", params->propagate_nan));
    MXK_TRY(mxk_check_flag("ordered", params->ordered));
    MXK_TRY(infer_indices(launch));
    const bool moves = params->reduce == MXK_REDUCE_ASSIGN;
    if (!moves && !mxk_number_bytes(arr->dtype) && !mxk_computes_in(launch->op->name, arr->dtype))
        return MXK_FAIL(MXK_ERROR_DTYPE,
                        "arr has dtype %s, which can only be assigned; to reduce, it must be f64, "
                        "f32, f16, bf16, int8, uint8, int16, int32 or int64",
                        mxk_dtype_name(arr->dtype));
    MXK_TRY(
        mxk_shape_values(launch->tensors[MXK_INDEX_VALUES], arr->dtype, params->broadcast, job));
    job->puts = true;
    job->reduction = (mxk_reduction){.dtype = arr->dtype,
                                     .reduce = params->reduce,
                                     .arithmetic = launch->options.index.arithmetic,
                                     .include_self = params->include_self,
                                     .propagate_nan = params->propagate_nan};
    job->ordered = params->ordered;
    launch->key_dtype = moves ? mxk_dtype_as_bits(arr->dtype) : arr->dtype;
    mxk_init_contiguous(&launch->values, arr->device, arr->dtype, arr->rank, arr->shape);
    return MXK_OK;
}

static mxk_status infer_take(mxk_launch *launch) {
    const mxk_tensor *arr = launch->tensors[MXK_INDEX_ARR];
    mxk_index_job *job = &launch->job.index;
    MXK_TRY(infer_indices(launch));
    job->puts = false;
    job->reduction = (mxk_reduction){.dtype = arr->dtype, .reduce = MXK_REDUCE_ASSIGN};
    job->ordered = true;
    launch->key_dtype = mxk_dtype_as_bits(arr->dtype);
    mxk_init_contiguous(&launch->values, arr->device, arr->dtype, arr->rank,
                        job->views[MXK_INDICES].shape);
    return MXK_OK;
}

static mxk_status resolve(mxk_launch *launch) {
    mxk_index_job *job = &launch->job.index;
    mxk_shape_lines(launch->tensors[job->puts ? MXK_INDEX_OUT : MXK_INDEX_ARR], job);
    if (!job->puts) job->views[MXK_VALUES] = *launch->tensors[MXK_INDEX_OUT];
    return MXK_OK;
}

static void bind(mxk_job *job, mxk_tensors tensors) {
    mxk_index_job *index = &job->index;
    const mxk_tensor *arr = tensors[MXK_INDEX_ARR], *out = tensors[MXK_INDEX_OUT];
    index->views[MXK_LINES].data = (index->puts ? out : arr)->data;
    index->views[MXK_INDICES].data = tensors[MXK_INDEX_INDICES]->data;
    index->views[MXK_VALUES].data = (index->puts ? tensors[MXK_INDEX_VALUES] : out)->data;
    index->arr = arr->data == out->data ? NULL : arr;
    index->out = out;
}

static const mxk_operand put_operands[] = {{"arr", MXK_INPUT},
                                           {"out", MXK_OUTPUT_OR_IN_PLACE},
                                           {"indices", MXK_INPUT},
                                           {"values", MXK_INPUT_OR_HOST_NUMBER}};
static const mxk_operand take_operands[] = {
    {"arr", MXK_INPUT}, {"out", MXK_STRIDED_OUTPUT}, {"indices", MXK_INPUT}};

const mxk_op mxk_op_put_along_axis = {
    MXK_OP_PUT_ALONG_AXIS, put_operands, MXK_COUNT(put_operands), infer_put, resolve, bind};
const mxk_op mxk_op_take_along_axis = {
    MXK_OP_TAKE_ALONG_AXIS, take_operands, MXK_COUNT(take_operands), infer_take, resolve, bind};

static void start(mxk_launch *launch, const mxk_op *op, const mxk_tensor *arr,
                  const mxk_tensor *indices, const mxk_tensor *out) {
    mxk_launch_start(launch, op);
    launch->tensors[MXK_INDEX_ARR] = arr;
    launch->tensors[MXK_INDEX_INDICES] = indices;
    launch->tensors[MXK_INDEX_OUT] = out;
    launch->options.index.wraps = true;
    launch->options.index.arithmetic = MXK_ARITHMETIC_NATIVE;
}

static mxk_status start_put(mxk_launch *launch, const mxk_tensor *arr, const mxk_tensor *indices,
                            const mxk_tensor *values, const mxk_put_params *given,
                            const mxk_tensor *out) {
    start(launch, &mxk_op_put_along_axis, arr, indices, out);
    launch->tensors[MXK_INDEX_VALUES] = values;
    MXK_TRY(MXK_CHECK_SIZE("params", given, MXK_PUT_PARAMS));
    launch->options.index.params = *given;
    return MXK_OK;
}

static mxk_status start_take(mxk_launch *launch, const mxk_tensor *arr, const mxk_tensor *indices,
                             const mxk_take_params *given, const mxk_tensor *out) {
    start(launch, &mxk_op_take_along_axis, arr, indices, out);
    MXK_TRY(MXK_CHECK_SIZE("params", given, MXK_TAKE_PARAMS));
    launch->options.index.params.axis = given->axis;
    launch->options.index.params.broadcast = given->broadcast;
    return MXK_OK;
}

static mxk_status put(const mxk_context *context, const mxk_tensor *arr, const mxk_tensor *indices,
                      const mxk_tensor *values, const mxk_put_params *params,
                      const mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start_put(&launch, arr, indices, values, params, out));
    return mxk_launch_now(&launch, context);
}

static mxk_status take(const mxk_context *context, const mxk_tensor *arr, const mxk_tensor *indices,
                       const mxk_take_params *params, const mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start_take(&launch, arr, indices, params, out));
    return mxk_launch_now(&launch, context);
}

static mxk_status infer_out(mxk_launch *launch, mxk_tensor *out) {
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_check_not_null("out", out));
    *out = launch->values;
    return MXK_OK;
}

static mxk_status put_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                            const mxk_tensor *values, const mxk_put_params *params,
                            mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start_put(&launch, arr, indices, values, params, NULL));
    return infer_out(&launch, out);
}

static mxk_status take_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                             const mxk_take_params *params, mxk_tensor *out) {
    mxk_launch launch;
    MXK_TRY(start_take(&launch, arr, indices, params, NULL));
    return infer_out(&launch, out);
}

static mxk_status ask_scratch(mxk_launch *launch, const mxk_context *given, size_t *bytes) {
    mxk_context context;
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_check_not_null("bytes", bytes));
    MXK_TRY(mxk_launch_prepare(launch));
    MXK_TRY(mxk_context_read(given, &context));
    *bytes = mxk_launch_scratch(launch, &context);
    return MXK_OK;
}

static mxk_status put_scratch(const mxk_context *context, const mxk_tensor *arr,
                              const mxk_tensor *indices, const mxk_tensor *values,
                              const mxk_put_params *params, const mxk_tensor *out, size_t *bytes) {
    mxk_launch launch;
    MXK_TRY(start_put(&launch, arr, indices, values, params, out));
    return ask_scratch(&launch, context, bytes);
}

static mxk_status take_scratch(const mxk_context *context, const mxk_tensor *arr,
                               const mxk_tensor *indices, const mxk_take_params *params,
                               const mxk_tensor *out, size_t *bytes) {
    mxk_launch launch;
    MXK_TRY(start_take(&launch, arr, indices, params, out));
    return ask_scratch(&launch, context, bytes);
}

mxk_status mxk_put_along_axis(const mxk_context *context, const mxk_tensor *arr,
                              const mxk_tensor *indices, const mxk_tensor *values,
                              const mxk_put_params *params, const mxk_tensor *out) {
    MXK_ENTRY(put(context, arr, indices, values, params, out));
}

mxk_status mxk_take_along_axis(const mxk_context *context, const mxk_tensor *arr,
                               const mxk_tensor *indices, const mxk_take_params *params,
                               const mxk_tensor *out) {
    MXK_ENTRY(take(context, arr, indices, params, out));
}

mxk_status mxk_put_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                    const mxk_tensor *values, const mxk_put_params *params,
                                    mxk_tensor *out) {
    MXK_ENTRY(put_infer(arr, indices, values, params, out));
}

mxk_status mxk_take_along_axis_infer(const mxk_tensor *arr, const mxk_tensor *indices,
                                     const mxk_take_params *params, mxk_tensor *out) {
    MXK_ENTRY(take_infer(arr, indices, params, out));
}

mxk_status mxk_put_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                      const mxk_tensor *indices, const mxk_tensor *values,
                                      const mxk_put_params *params, const mxk_tensor *out,
                                      size_t *bytes) {
    MXK_ENTRY(put_scratch(context, arr, indices, values, params, out, bytes));
}

mxk_status mxk_take_along_axis_scratch(const mxk_context *context, const mxk_tensor *arr,
                                       const mxk_tensor *indices, const mxk_take_params *params,
                                       const mxk_tensor *out, size_t *bytes) {
    MXK_ENTRY(take_scratch(context, arr, indices, params, out, bytes));
}
