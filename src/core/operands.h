/* Checks where the tensors of a call lie, once each view has been checked alone. */
#ifndef MXKIT_CORE_OPERANDS_H
#define MXKIT_CORE_OPERANDS_H

#include <mxkit/status.h>
#include <mxkit/tensor.h>

typedef enum mxk_role {
    MXK_INPUT,
    MXK_OUTPUT, /* must be contiguous */
    /* May have any strides that keep its elements apart, and may be the same view as the operand
     * just before it. */
    MXK_OUTPUT_OR_IN_PLACE,
} mxk_role;

typedef struct mxk_operand {
    const char *name;
    const mxk_tensor *tensor; /* NULL for an optional one that was not given */
    mxk_role role;
} mxk_operand;

enum { MXK_MAX_OPERANDS = 12 };

/* The memory of a call: each operand has data on the first one's device, within reach of a
 * pointer, and each output suits its role and is outside the address range of every other. */
mxk_status mxk_check_memory(const mxk_operand *operands, int count);

#endif
