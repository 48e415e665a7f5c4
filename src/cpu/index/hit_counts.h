/* Counts the updates that reach each offset, in memory proportional to the number of updates. */
#ifndef MXKIT_CPU_INDEX_HIT_COUNTS_H
#define MXKIT_CPU_INDEX_HIT_COUNTS_H

#include <stdbool.h>
#include <stdint.h>

/* Offsets that lie close together get a slot each, from `lowest` on. Others share a hash table. */
typedef struct mxk_hit_counts {
    int64_t slots, lowest;
    bool hashed;
    int accumulator_bytes; /* for each slot; may be 0 */
    int64_t *counts;       /* 0 in a slot that is not in use */
    int64_t *keys;         /* only if hashed: offset - lowest + 1, or 0 in a free slot */
    uint8_t *accumulators;
} mxk_hit_counts;

/* Sizes the table for at most `distinct` offsets, among the `span` from `lowest` on. */
mxk_hit_counts mxk_hits_for(int64_t distinct, int64_t lowest, int64_t span, int accumulator_bytes);
int64_t mxk_hits_bytes(const mxk_hit_counts *hits);

/* Gives it that much aligned memory, and empties it. */
void mxk_hits_start(mxk_hit_counts *hits, void *memory);
void mxk_hits_clear(const mxk_hit_counts *hits);

void mxk_hits_add(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count);

/* The slot of each offset, for a caller that raises the counts itself. The list is in `buffer`, or
 * is `offsets` where those are the same. */
const int64_t *mxk_hits_find(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count,
                             int64_t *buffer);

/* Lists the slots of [begin, end) that are in use, and returns how many are. */
int64_t mxk_hits_list(const mxk_hit_counts *hits, int64_t begin, int64_t end, int64_t *slots);

static inline int64_t mxk_hits_offset(const mxk_hit_counts *hits, int64_t slot) {
    return hits->lowest + (hits->hashed ? hits->keys[slot] - 1 : slot);
}

/* A stable counting sort, by slot. Once every offset has been added, begin it, which returns their
 * number. Then pass them all again, each with its item, `base + items[i]`. After that, the count of
 * a slot in use is where its run of `sorted` ends. */
int64_t mxk_hits_begin_sort(const mxk_hit_counts *hits);
void mxk_hits_sort(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count, int64_t base,
                   const int64_t *items, int64_t *sorted);

#endif
