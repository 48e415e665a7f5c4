/* A caller's named arguments, sorted into the slots of a signature. */
#ifndef MXKIT_CALL_ARGUMENTS_H
#define MXKIT_CALL_ARGUMENTS_H

#include "ops/op.h"

typedef struct mxk_arguments {
    const mxk_signature *signature;
    uint64_t given; /* a bit for each slot; the rest is set only for those */
    struct {
        const mxk_arg *arg;
        double number; /* an attribute, checked: an integer has 32 bits, and a string is its
                          choice's value */
        int buffer;    /* where a tensor, or the first of a list, comes among those of the call */
    } slots[MXK_MAX_SLOTS];
    int buffer_count, step_count;
} mxk_arguments;

/* Checks the names and types, and the views of the inputs. */
mxk_status mxk_sort_arguments(const mxk_signature *signature, const mxk_arg *args, int count,
                              mxk_arguments *sorted);

static inline bool mxk_is_tensor(const mxk_arg *arg) {
    return arg->type == MXK_ARG_INPUT || arg->type == MXK_ARG_OUTPUT;
}

#endif
