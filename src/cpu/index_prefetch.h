/* Lists the cache lines that later boxes will need. The CPU's own prefetcher follows neither a
 * strip down the columns of a tensor nor the scattered updates of a line. */
#ifndef MXKIT_CPU_INDEX_PREFETCH_H
#define MXKIT_CPU_INDEX_PREFETCH_H

#include "cpu/index_plan.h"

enum {
    MXK_MOST_PER_VIEW = 48, /* a box of int64 has 32 cache lines, and more if it is unaligned */
    MXK_MOST_PREFETCHES = MXK_INDEX_VIEWS * MXK_MOST_PER_VIEW,
};

typedef struct mxk_index_prefetch {
    /* For each view, the bytes from a box's corner to each of its cache lines. For the lines, that
     * is one share of those of the next group, and each box takes the next share. */
    int counts[MXK_INDEX_VIEWS];
    int64_t offsets[MXK_INDEX_VIEWS][MXK_MOST_PER_VIEW];
    uintptr_t addresses[MXK_MOST_PREFETCHES];
    mxk_prefetches list; /* of those */
} mxk_index_prefetch;

/* `spare` has room for the offsets of a box. */
void mxk_index_prefetch_init(mxk_index_prefetch *upcoming, const mxk_index_plan *plan,
                             int64_t *spare);

/* Fills in the list, for the box of that number in its group. */
void mxk_index_prefetch_aim(mxk_index_prefetch *upcoming, int64_t box,
                            uint8_t *const corners[MXK_INDEX_VIEWS]);

#endif
