#include "call/plan.h"

#include <stdlib.h>

#include "core/context.h"
#include "ops/entry.h"

enum { CONSTANT = -1 };

typedef struct planned_step {
    mxk_step step;
    int buffers[MXK_MAX_OPERANDS]; /* for each operand, its place in a run's data, or CONSTANT */
} planned_step;

struct mxk_plan {
    const mxk_signature *signature;
    int buffer_count, step_count;
    planned_step steps[];
};

/* The caller's views will not last, so the launch moves to copies of them. */
static mxk_status plan_step(mxk_mapping *mapping, int index, planned_step *planned) {
    mxk_step *step = &planned->step;
    mxk_launch *launch = &step->launch;
    MXK_TRY(mxk_mapping_prepare(mapping, index, step));
    for (int i = 0; i < launch->op->operand_count; i++) {
        if (!launch->tensors[i]) continue;
        mxk_edit(mapping, i);
        const int slot = step->slots[i];
        planned->buffers[i] =
            slot == MXK_NO_SLOT ? CONSTANT : mapping->arguments.slots[slot].buffer + index;
    }
    launch->op->bind(launch->job, launch->tensors);
    return MXK_OK;
}

static mxk_status make_plan(mxk_mapping *mapping, mxk_plan **made) {
    const mxk_arguments *arguments = &mapping->arguments;
    mxk_plan *plan = malloc(sizeof *plan + (size_t)arguments->step_count * sizeof *plan->steps);
    if (!plan) return MXK_FAIL(MXK_ERROR_MEMORY, "cannot allocate a plan");
    plan->signature = arguments->signature;
    plan->buffer_count = arguments->buffer_count;
    plan->step_count = arguments->step_count;
    mxk_status status = MXK_OK;
    for (int i = 0; status == MXK_OK && i < plan->step_count; i++)
        status = plan_step(mapping, i, &plan->steps[i]);
    if (status == MXK_OK)
        *made = plan;
    else
        free(plan);
    return status;
}

/* NULL `data` stands for the addresses that the plan was made with. */
static void *address_of(const planned_step *planned, int operand, const void *const *data) {
    const int buffer = planned->buffers[operand];
    return data && buffer != CONSTANT ? (void *)data[buffer] : planned->step.views[operand].data;
}

typedef mxk_status launch_fn(const mxk_launch *launch, const mxk_context *context,
                             mxk_tensors tensors);

static mxk_status each_step(const mxk_plan *plan, const mxk_context *context,
                            const void *const *data, launch_fn *action) {
    for (const planned_step *planned = plan->steps; planned < plan->steps + plan->step_count;
         planned++) {
        const mxk_launch *launch = &planned->step.launch;
        mxk_tensor views[MXK_MAX_OPERANDS];
        const mxk_tensor *tensors[MXK_MAX_OPERANDS] = {0};
        for (int i = 0; i < launch->op->operand_count; i++) {
            if (!launch->tensors[i]) continue;
            views[i] = *launch->tensors[i];
            views[i].data = address_of(planned, i, data);
            tensors[i] = &views[i];
        }
        MXK_TRY(mxk_blame(plan->signature, launch->op, action(launch, context, tensors)));
    }
    return MXK_OK;
}

/* The outputs of step `own` against every tensor of step `other`. */
static mxk_status check_apart(const mxk_plan *plan, const void *const *data, int own, int other) {
    const planned_step *a = &plan->steps[own], *b = &plan->steps[other];
    const mxk_footprint *of_a = &a->step.launch.footprint, *of_b = &b->step.launch.footprint;
    for (int i = 0; i < of_a->count; i++) {
        if (of_a->operands[i].role == MXK_INPUT || !of_a->reaches[i].above) continue;
        for (int j = 0; j < of_b->count; j++)
            if (of_b->reaches[j].above && mxk_ranges_meet(address_of(a, i, data), of_a->reaches[i],
                                                          address_of(b, j, data), of_b->reaches[j]))
                return MXK_FAIL(MXK_ERROR_OVERLAP,
                                "%s[%d] overlaps %s[%d]; an output needs its own memory",
                                plan->signature->slots[a->step.slots[i]].name, own,
                                plan->signature->slots[b->step.slots[j]].name, other);
    }
    return MXK_OK;
}

/* No step may write until all are known to be sound. */
static mxk_status run(const mxk_plan *plan, const mxk_context *context, const void *const *data) {
    if (plan->step_count > 1) MXK_TRY(each_step(plan, context, data, mxk_launch_check));
    for (int i = 0; i < plan->step_count; i++)
        for (int j = 0; j < plan->step_count; j++)
            if (i != j) MXK_TRY(mxk_report(plan->signature->name, check_apart(plan, data, i, j)));
    return each_step(plan, context, data, mxk_launch_run);
}

mxk_status mxk_run_steps(mxk_mapping *mapping, const mxk_context *context) {
    mxk_plan *plan;
    MXK_TRY(make_plan(mapping, &plan));
    const mxk_status status = run(plan, context, NULL);
    free(plan);
    return status;
}

static mxk_status create(const char *op, const mxk_arg *args, int count, mxk_plan **plan) {
    mxk_mapping mapping;
    MXK_TRY(mxk_check_not_null("plan", plan));
    MXK_TRY(mxk_mapping_begin(&mapping, op, args, count));
    return make_plan(&mapping, plan);
}

static mxk_status find_scratch(const mxk_context *given, const mxk_plan *plan, size_t *bytes) {
    mxk_context context;
    MXK_TRY(mxk_check_not_null("plan", plan));
    MXK_TRY(mxk_check_not_null("bytes", bytes));
    MXK_TRY(mxk_context_read(given, &context));
    *bytes = 0;
    for (int i = 0; i < plan->step_count; i++) {
        const size_t own = mxk_launch_scratch(&plan->steps[i].step.launch, &context);
        if (own > *bytes) *bytes = own;
    }
    return MXK_OK;
}

static mxk_status run_on(const mxk_context *given, const mxk_plan *plan, const void *const *data,
                         int count) {
    mxk_context context;
    MXK_TRY(mxk_check_not_null("plan", plan));
    MXK_TRY(mxk_check_not_null("data", data));
    if (count != plan->buffer_count)
        return MXK_FAIL(MXK_ERROR_VALUE, "count is %d, but the plan's arguments have %d tensors",
                        count, plan->buffer_count);
    MXK_TRY(mxk_context_read(given, &context));
    return run(plan, &context, data);
}

mxk_status mxk_plan_create(const char *op, const mxk_arg *args, int count, mxk_plan **plan) {
    MXK_ENTRY(create(op, args, count, plan));
}

mxk_status mxk_plan_scratch(const mxk_context *context, const mxk_plan *plan, size_t *bytes) {
    MXK_ENTRY(find_scratch(context, plan, bytes));
}

mxk_status mxk_plan_run(const mxk_context *context, const mxk_plan *plan, const void *const *data,
                        int count) {
    MXK_ENTRY(run_on(context, plan, data, count));
}

void mxk_plan_destroy(mxk_plan *plan) { free(plan); }
