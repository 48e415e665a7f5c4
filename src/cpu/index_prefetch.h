/* Asks for what later boxes will need. The CPU's own prefetcher follows neither a strip down the
 * columns of a tensor nor the scattered updates of a line. */
#ifndef MXKIT_CPU_INDEX_PREFETCH_H
#define MXKIT_CPU_INDEX_PREFETCH_H

#include "cpu/index_plan.h"

enum { MXK_MOST_PREFETCHES = 64 };

/* Bytes from the corner of a box to each cache line of a later one. */
typedef struct mxk_prefetch_list {
    int count;
    int64_t offsets[MXK_MOST_PREFETCHES];
} mxk_prefetch_list;

typedef struct mxk_index_prefetch {
    mxk_prefetch_list indices, values;
    /* Each box takes a share of the lines of the next group, if its updates will reach most. */
    int64_t next_lines, share;
} mxk_index_prefetch;

/* `spare` has room for the offsets of a box. */
void mxk_index_prefetch_init(mxk_index_prefetch *upcoming, const mxk_index_plan *plan,
                             int64_t *spare);

/* For the box of that number in its group, given its corners. */
void mxk_index_prefetch_run(const mxk_index_prefetch *upcoming, const uint8_t *lines, int64_t box,
                            const uint8_t *indices, const uint8_t *values);

void mxk_prefetch_span(const uint8_t *data, int64_t bytes);

#endif
