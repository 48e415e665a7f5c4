/* What a mapping reads and writes, and the way from named arguments to a prepared launch. */
#ifndef MXKIT_CALL_MAPPING_H
#define MXKIT_CALL_MAPPING_H

#include "call/arguments.h"
#include "formats/reduce.h"
#include "ops/launch.h"

enum { MXK_NO_SLOT = -1 };

/* A launch, and the views that it is made of. It points into itself, so it cannot be copied. */
typedef struct mxk_step {
    mxk_launch launch;
    int slots[MXK_MAX_OPERANDS];        /* where each operand that it has came from */
    mxk_tensor views[MXK_MAX_OPERANDS]; /* for those that are not the caller's own */
    uint8_t constant[sizeof(double)];
} mxk_step;

struct mxk_mapping {
    mxk_arguments arguments;
    mxk_step *step;
    int index;         /* of that step, and so in each list */
    mxk_tensor common; /* for the first step to leave to the others */
};

/* Finds the op, and sorts the arguments. */
mxk_status mxk_mapping_begin(mxk_mapping *mapping, const char *op, const mxk_arg *args, int count);

/* Maps step `index` and infers its outputs. Steps must be taken in order. */
mxk_status mxk_mapping_infer(mxk_mapping *mapping, int index, mxk_step *step);

/* After that, the view that the caller must give for an operand, in that library's own shape. */
void mxk_mapping_output(const mxk_mapping *mapping, int operand, mxk_tensor *view);

/* mxk_mapping_infer, and then mxk_launch_prepare. */
mxk_status mxk_mapping_prepare(mxk_mapping *mapping, int index, mxk_step *step);

/* Passes a launch's status on. A failure is put under the name that was called, and under ours too
 * if that differs, since the message speaks of our op's arguments. */
mxk_status mxk_blame(const mxk_signature *signature, const mxk_op *op, mxk_status status);

/* The mapping of any of our own ops. */
mxk_status mxk_map_native(mxk_mapping *m, const mxk_op *op);

/* The rest is for the mappings themselves. */

/* In a table of another library's slots: an attribute with a default. */
#define MXK_OR(value) .flags = MXK_DEFAULTS, .fallback = (value)
#define MXK_FLAG_OR(value) MXK_INT, .flags = MXK_DEFAULTS | MXK_BOOLEAN, .fallback = (value)

static inline bool mxk_is_given(const mxk_mapping *m, int slot) {
    return m->arguments.given >> slot & 1;
}

/* The name that the caller used for a slot that is given. */
static inline const char *mxk_name_of(const mxk_mapping *m, int slot) {
    return m->arguments.slots[slot].arg->name;
}

/* The tensor in a slot, or this step's of a list. NULL if there is none. */
static inline const mxk_tensor *mxk_tensor_in(const mxk_mapping *m, int slot) {
    const mxk_arg *arg = mxk_is_given(m, slot) ? m->arguments.slots[slot].arg : NULL;
    return arg && mxk_is_tensor(arg) ? arg->as.input + (arg->count > 1 ? m->index : 0) : NULL;
}

/* An attribute, or else its default. */
static inline double mxk_number_in(const mxk_mapping *m, int slot) {
    return mxk_is_given(m, slot) ? m->arguments.slots[slot].number
                                 : m->arguments.signature->slots[slot].fallback;
}

static inline int32_t mxk_int_in(const mxk_mapping *m, int slot) {
    return (int32_t)mxk_number_in(m, slot);
}

static inline float mxk_float_in(const mxk_mapping *m, int slot) {
    return (float)mxk_number_in(m, slot);
}

/* Picks our op, and returns its options, with their defaults, for the mapping to set. */
static inline void *mxk_pick(mxk_mapping *m, const mxk_op *op) {
    return mxk_launch_start(&m->step->launch, op);
}

/* Makes the tensor in `slot`, if there is one, an operand of that op. */
static inline void mxk_route(mxk_mapping *m, int slot, int operand) {
    m->step->launch.tensors[operand] = mxk_tensor_in(m, slot);
    m->step->slots[operand] = slot;
}

/* The view of an operand that has been routed, to be changed in all but its data. */
mxk_tensor *mxk_edit(mxk_mapping *m, int operand);

/* For an input that may be a number: routes its tensor, or else a constant of rank 0. That has the
 * dtype of `like`, and lies on the CPU. */
mxk_status mxk_route_scalar(mxk_mapping *m, int slot, int operand, const mxk_tensor *like,
                            mxk_cast cast);

#endif
