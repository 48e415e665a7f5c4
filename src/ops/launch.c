#include "ops/launch.h"

#include "core/check.h"
#include "core/context.h"
#include "core/status.h"
#include "core/tensor.h"

double mxk_default_of(const mxk_signature *signature, const mxk_slot *slot) {
    const mxk_op *op = mxk_op_of(signature);
    if (!op) return slot->fallback;
    union {
        float real;
        int32_t integer;
    } field;
    memcpy(&field, (const char *)op->defaults + slot->offset, sizeof field);
    return slot->type == MXK_ARG_FLOAT ? (double)field.real : field.integer;
}

void *mxk_launch_start(mxk_launch *launch, const mxk_op *op) {
    launch->op = op;
    launch->given = 0;
    launch->cast = MXK_CAST_AS_C;
    launch->elements = -1;
    for (int i = 0; i < MXK_MAX_OPERANDS; i++) launch->tensors[i] = launch->expected[i] = NULL;
    return memcpy(launch->options, op->defaults, op->options_size);
}

mxk_status mxk_launch_prepare(mxk_launch *launch) {
    const mxk_op *op = launch->op;
    const mxk_slot *operands = op->signature.slots;
    for (int i = 0; i < op->operand_count; i++) {
        const mxk_tensor *expected = launch->expected[i];
        if (!expected) continue;
        MXK_TRY(operands[i].flags & MXK_ONE_ELEMENT
                    ? mxk_check_scalar(operands[i].name, launch->tensors[i], expected->dtype)
                    : mxk_check_matches(operands[i].name, launch->tensors[i], expected));
    }
    MXK_TRY(mxk_check_strides(operands, op->operand_count, launch->tensors, &launch->footprint));
    if (op->resolve) MXK_TRY(op->resolve(launch));
    op->bind(launch->job, launch->tensors);
    const mxk_kernel_key key = {op->signature.name, launch->tensors[0]->device.type,
                                launch->footprint.layout, launch->key_dtype};
    return mxk_find_kernel(&key, &launch->kernel);
}

size_t mxk_launch_scratch(const mxk_launch *launch, const mxk_context *context) {
    return launch->kernel->scratch_bytes ? launch->kernel->scratch_bytes(context, launch->job) : 0;
}

mxk_status mxk_launch_check(const mxk_launch *launch, const mxk_context *context,
                            mxk_tensors tensors) {
    return mxk_check_addresses(&launch->footprint, tensors,
                               launch->kernel->scratch_bytes ? context : NULL);
}

mxk_status mxk_launch_run(const mxk_launch *launch, const mxk_context *context,
                          mxk_tensors tensors) {
    MXK_TRY(mxk_launch_check(launch, context, tensors));
    if (tensors == launch->tensors) return mxk_run_kernel(launch->kernel, context, launch->job);
    alignas(max_align_t) unsigned char job[MXK_JOB_BYTES];
    launch->op->bind(memcpy(job, launch->job, launch->op->job_size), tensors);
    return mxk_run_kernel(launch->kernel, context, job);
}

mxk_status mxk_launch_now(mxk_launch *launch, const mxk_context *given) {
    mxk_context context;
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_launch_prepare(launch));
    MXK_TRY(mxk_context_read(given, &context));
    return mxk_launch_run(launch, &context, launch->tensors);
}

mxk_status mxk_launch_output(mxk_launch *launch, int operand, mxk_tensor *view) {
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_check_not_null(mxk_operand_name(launch, operand), view));
    *view = *launch->expected[operand];
    return MXK_OK;
}

mxk_status mxk_launch_ask_scratch(mxk_launch *launch, const mxk_context *given, size_t *bytes) {
    mxk_context context;
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_check_not_null("bytes", bytes));
    MXK_TRY(mxk_launch_prepare(launch));
    MXK_TRY(mxk_context_read(given, &context));
    *bytes = mxk_launch_scratch(launch, &context);
    return MXK_OK;
}

const mxk_tensor *mxk_expect(mxk_launch *launch, int operand, mxk_dtype dtype,
                             const mxk_tensor *like, int rank) {
    mxk_init_contiguous(&launch->inferred[operand], like->device, dtype, rank, like->shape);
    return launch->expected[operand] = &launch->inferred[operand];
}

mxk_status mxk_refuse_given(const mxk_launch *launch, const void *fields, size_t size,
                            const char *reason) {
    const size_t first = (size_t)((const unsigned char *)fields - launch->options) / 4;
    const uint64_t given = launch->given >> first & ((UINT64_C(1) << size / 4) - 1);
    if (!given) return MXK_OK;
    const mxk_slot *slot = launch->op->signature.slots + launch->op->operand_count;
    while (slot->offset / 4 != first + (size_t)__builtin_ctzll(given)) slot++;
    return MXK_FAIL(MXK_ERROR_VALUE, "%s is given, but %s", slot->name, reason);
}
