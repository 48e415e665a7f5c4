/* Prefetches the next batch while a pass covers this one. */
#ifndef MXKIT_CPU_NORM_SIMD_PREFETCH_H
#define MXKIT_CPU_NORM_SIMD_PREFETCH_H

#include "cpu/norm/kernels.h"
#include "cpu/vec/vec.h"

/* The share of prefetching that falls to a step of `bytes` at `offset` in a row. */
MXK_INLINE void prefetch_upcoming(const mxk_upcoming *upcoming, int64_t row, int64_t offset,
                                  int bytes) {
    prefetch(mxk_row(upcoming->streams[0], row), offset >> 1, bytes / 2);
    prefetch(mxk_row(upcoming->streams[1], row), offset >> 1, bytes / 2);
}

#endif
