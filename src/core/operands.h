/* Checks where the tensors of a call lie, once each view has been checked alone. */
#ifndef MXKIT_CORE_OPERANDS_H
#define MXKIT_CORE_OPERANDS_H

#include "core/registry.h"
#include "core/slot.h"

enum { MXK_MAX_OPERANDS = 13 };

/* A call's tensors, by their place in its op's operands. An absent one is NULL; the first is not.
 */
typedef const mxk_tensor *const *mxk_tensors;

/* In bytes: from a tensor's data down to its lowest element, and up past its highest. */
typedef struct mxk_reach {
    int64_t below, above; /* both are 0 if it is empty or absent */
} mxk_reach;

/* What the views of a call determine before there is any data. */
typedef struct mxk_footprint {
    const mxk_slot *operands;
    int count;
    mxk_layout layout; /* strided, if any operand is */
    mxk_reach reaches[MXK_MAX_OPERANDS];
} mxk_footprint;

/* Each tensor is on the first one's device and within reach of a pointer, and its strides suit its
 * role. */
mxk_status mxk_check_strides(const mxk_slot *operands, int count, mxk_tensors tensors,
                             mxk_footprint *footprint);

/* The same views have data, and each output is outside the address range of every other. So is the
 * scratch of `context`, which is NULL if the call takes none. */
mxk_status mxk_check_addresses(const mxk_footprint *footprint, mxk_tensors tensors,
                               const mxk_context *context);

/* Whether two such ranges meet. */
static inline bool mxk_ranges_meet(const void *a, mxk_reach of_a, const void *b, mxk_reach of_b) {
    return of_a.above && of_b.above &&
           (uintptr_t)a - (uintptr_t)of_a.below < (uintptr_t)b + (uintptr_t)of_b.above &&
           (uintptr_t)b - (uintptr_t)of_b.below < (uintptr_t)a + (uintptr_t)of_a.above;
}

#endif
