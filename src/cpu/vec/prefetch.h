/* Prefetches. The address may lie outside any tensor, so it is never formed as a pointer. */
#ifndef MXKIT_CPU_VEC_PREFETCH_H
#define MXKIT_CPU_VEC_PREFETCH_H

#include "core/common.h"

/* To L2, which can have many more lines on their way than L1. */
MXK_INLINE void mxk_prefetch(const uint8_t *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset), 0, 2);
}

/* To L1, for what is used soon and in no order, so that the CPU cannot bring it nearer itself. */
MXK_INLINE void mxk_prefetch_near(const uint8_t *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset), 0, 3);
}

#endif
