/* mxk_call and mxk_call_infer. */
#include "call/plan.h"
#include "core/context.h"
#include "ops/entry.h"

/* Each is worked out before any is stored, since an output's view may also be that of an input. */
static void store_outputs(const mxk_mapping *mapping) {
    const mxk_arguments *arguments = &mapping->arguments;
    const mxk_step *step = mapping->step;
    mxk_tensor views[MXK_MAX_OPERANDS];
    for (int i = 0; i < MXK_MAX_OPERANDS; i++)
        if (step->launch.expected[i] && step->launch.tensors[i])
            mxk_mapping_output(mapping, i, &views[i]);

    for (int slot = 0; slot < arguments->signature->slot_count; slot++) {
        if (arguments->signature->slots[slot].type != MXK_ARG_OUTPUT ||
            !mxk_is_given(mapping, slot))
            continue;
        mxk_tensor *output = arguments->slots[slot].arg->as.output + mapping->index;
        *output = (mxk_tensor){0};
        for (int i = 0; i < MXK_MAX_OPERANDS; i++)
            if (step->launch.tensors[i] && step->slots[i] == slot) *output = views[i];
    }
}

/* The first step checks every input of a list, so no later one fails. */
static mxk_status infer(const char *op, const mxk_arg *args, int count) {
    mxk_mapping mapping;
    mxk_step step;
    MXK_TRY(mxk_mapping_begin(&mapping, op, args, count));
    for (int i = 0; i < mapping.arguments.step_count; i++) {
        MXK_TRY(mxk_mapping_infer(&mapping, i, &step));
        store_outputs(&mapping);
    }
    return MXK_OK;
}

static mxk_status call(const mxk_context *given, const char *op, const mxk_arg *args, int count) {
    mxk_context context;
    mxk_mapping mapping;
    mxk_step step;
    MXK_TRY(mxk_context_read(given, &context));
    MXK_TRY(mxk_mapping_begin(&mapping, op, args, count));
    if (mapping.arguments.step_count > 1) return mxk_run_steps(&mapping, &context);
    MXK_TRY(mxk_mapping_prepare(&mapping, 0, &step));
    return mxk_blame(mapping.arguments.signature, step.launch.op,
                     mxk_launch_run(&step.launch, &context, step.launch.tensors));
}

mxk_status mxk_call_infer(const char *op, const mxk_arg *args, int count) {
    MXK_ENTRY(infer(op, args, count));
}

mxk_status mxk_call(const mxk_context *context, const char *op, const mxk_arg *args, int count) {
    MXK_ENTRY(call(context, op, args, count));
}
