/* The descriptor of an op. Direct calls, calls by name, plans, the Python binding and PyTorch's
 * schemas all read it, and know no more of the op than it says. */
#ifndef MXKIT_OPS_OP_H
#define MXKIT_OPS_OP_H

#include "core/operands.h"

enum { MXK_MAX_SLOTS = 48, MXK_OPTIONS_BYTES = 256, MXK_JOB_BYTES = 768 };

typedef struct mxk_launch mxk_launch;
typedef struct mxk_mapping mxk_mapping;

/* An op as it is called by name: one of ours, or another library's that is mapped onto ours. */
typedef struct mxk_signature {
    const char *name, *alias;
    const char *targets[3]; /* the ops that it may pick, and then NULL */
    /* The first is an input. If it is a list, the call takes a step for each of its tensors. */
    const mxk_slot *slots;
    int slot_count;
    /* Starts the launch of a step, routes tensors to its operands, and sets its options. It must
     * not look at an output, which may be yet to be inferred. NULL in an mxk_op. */
    mxk_status (*map)(mxk_mapping *mapping);
    /* Where that library's output has another shape than ours, with the same elements in the same
     * order: changes the rank and shape of `view`. May be NULL. */
    void (*reshape)(const mxk_mapping *mapping, int slot, mxk_tensor *view);
} mxk_signature;

typedef struct mxk_op {
    mxk_signature signature; /* its operands, and then its attributes in the order of Python's */
    int operand_count;

    const void *defaults; /* the op's own struct of options, which the attributes are fields of */
    size_t options_size, job_size;

    /* After attributes have been set by name: derives the options that follow from which were
     * given. A direct call sets all of them itself. May be NULL. */
    mxk_status (*complete)(mxk_launch *launch);
    /* Checks the inputs, and sets `expected`, `key_dtype` and most of the job. It may
     * ask whether an output is NULL, but must not look at one. */
    mxk_status (*infer)(mxk_launch *launch);
    /* Whatever else needs no data, once the outputs are checked. May be NULL. */
    mxk_status (*resolve)(mxk_launch *launch);
    /* Points a job at `tensors`, which differ from those it was made for in their data alone. */
    void (*bind)(void *job, mxk_tensors tensors);
} mxk_op;

/* Our ops that can be called by name. Ends with NULL. src/builtins.c defines it. */
extern const mxk_op *const mxk_ops[];

/* NULL for another library's. */
static inline const mxk_op *mxk_op_of(const mxk_signature *signature) {
    return signature->map ? NULL : (const mxk_op *)signature;
}

/* The default of an attribute that has one. For a string it is the value of its choice. */
double mxk_default_of(const mxk_signature *signature, const mxk_slot *slot);

#define MXK_SLOTS(table) table, MXK_COUNT(table)

/* A size, which does not compile if it is above `most`. */
#define MXK_AT_MOST(most, size) \
    ((size) + 0 * sizeof(char[(size_t)(size) <= (size_t)(most) ? 1 : -1]))

/* The fields of an mxk_op up to its functions. */
#define MXK_OP(name, slots, operands, default_options, job_type)                                 \
    .signature = {name,       NULL, {name}, slots, MXK_AT_MOST(MXK_MAX_SLOTS, MXK_COUNT(slots)), \
                  .map = NULL},                                                                  \
    .operand_count = MXK_AT_MOST(MXK_MAX_OPERANDS, operands), .defaults = &(default_options),    \
    .options_size = MXK_AT_MOST(MXK_OPTIONS_BYTES, sizeof(default_options)),                     \
    .job_size = MXK_AT_MOST(MXK_JOB_BYTES, sizeof(job_type))

#endif
