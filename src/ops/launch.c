#include "ops/launch.h"

#include "core/check.h"
#include "core/context.h"
#include "core/status.h"

void mxk_launch_start(mxk_launch *launch, const mxk_op *op) {
    launch->op = op;
    for (int i = 0; i < MXK_MAX_OPERANDS; i++) launch->tensors[i] = launch->expected[i] = NULL;
}

mxk_status mxk_launch_prepare(mxk_launch *launch) {
    const mxk_op *op = launch->op;
    for (int i = 0; i < op->operand_count; i++) {
        const mxk_tensor *expected = launch->expected[i];
        if (!expected) continue;
        MXK_TRY(expected == &launch->scalar
                    ? mxk_check_scalar(op->operands[i].name, launch->tensors[i], expected->dtype)
                    : mxk_check_matches(op->operands[i].name, launch->tensors[i], expected));
    }
    MXK_TRY(
        mxk_check_strides(op->operands, op->operand_count, launch->tensors, &launch->footprint));
    if (op->resolve) MXK_TRY(op->resolve(launch));
    op->bind(&launch->job, launch->tensors);
    const mxk_kernel_key key = {op->name, launch->tensors[0]->device.type, launch->footprint.layout,
                                launch->key_dtype};
    return mxk_find_kernel(&key, &launch->kernel);
}

size_t mxk_launch_scratch(const mxk_launch *launch, const mxk_context *context) {
    return launch->kernel->scratch_bytes ? launch->kernel->scratch_bytes(context, &launch->job) : 0;
}

mxk_status mxk_launch_check(const mxk_launch *launch, const mxk_context *context,
                            mxk_tensors tensors) {
    return mxk_check_addresses(&launch->footprint, tensors,
                               launch->kernel->scratch_bytes ? context : NULL);
}

mxk_status mxk_launch_run(const mxk_launch *launch, const mxk_context *context,
                          mxk_tensors tensors) {
    MXK_TRY(mxk_launch_check(launch, context, tensors));
    if (tensors == launch->tensors) return mxk_run_kernel(launch->kernel, context, &launch->job);
    mxk_job job = launch->job;
    launch->op->bind(&job, tensors);
    return mxk_run_kernel(launch->kernel, context, &job);
}

mxk_status mxk_launch_now(mxk_launch *launch, const mxk_context *given) {
    mxk_context context;
    MXK_TRY(mxk_launch_infer(launch));
    MXK_TRY(mxk_launch_prepare(launch));
    MXK_TRY(mxk_context_read(given, &context));
    return mxk_launch_run(launch, &context, launch->tensors);
}
