/* Checks where the tensors of a call lie, once each view has been checked alone. */
#ifndef MXKIT_CORE_OPERANDS_H
#define MXKIT_CORE_OPERANDS_H

#include "core/registry.h"

typedef enum mxk_role {
    MXK_INPUT,
    MXK_OUTPUT,             /* must be contiguous */
    MXK_STRIDED_OUTPUT,     /* may have any strides that keep its elements apart */
    MXK_OUTPUT_OR_IN_PLACE, /* likewise, and may be the same view as the operand just before it */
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

/* The part of that which needs no data. */
mxk_status mxk_check_strides(const mxk_operand *operands, int count);

/* Strided, if any operand is. They have been checked, so an MXK_OUTPUT is not. */
mxk_layout mxk_layout_of(const mxk_operand *operands, int count);

#endif
