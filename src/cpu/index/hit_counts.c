#include "cpu/index/hit_counts.h"

#include <string.h>

#include "core/common.h"

static int64_t slot_bytes(bool hashed, int accumulator_bytes) {
    return (hashed ? 16 : 8) + accumulator_bytes;
}

/* A hash table is at most half full. It is used where it is the smaller. */
mxk_hit_counts mxk_hits_for(int64_t distinct, int64_t lowest, int64_t span, int accumulator_bytes) {
    const bool hashed = span * slot_bytes(false, accumulator_bytes) >
                        2 * distinct * slot_bytes(true, accumulator_bytes);
    return (mxk_hit_counts){.slots = hashed ? 2 * distinct : span,
                            .lowest = lowest,
                            .hashed = hashed,
                            .accumulator_bytes = accumulator_bytes};
}

int64_t mxk_hits_bytes(const mxk_hit_counts *hits) {
    return hits->slots * slot_bytes(hits->hashed, hits->accumulator_bytes);
}

void mxk_hits_start(mxk_hit_counts *hits, void *memory) {
    hits->counts = memset(memory, 0, (size_t)mxk_hits_bytes(hits));
    hits->keys = hits->counts + hits->slots;
    hits->accumulators = (uint8_t *)memory + hits->slots * slot_bytes(hits->hashed, 0);
}

void mxk_hits_clear(const mxk_hit_counts *hits) {
    memset(hits->counts, 0, (size_t)(hits->slots * slot_bytes(hits->hashed, 0)));
}

/* Offsets are often multiples of a large stride, which one product would leave in clusters. The
 * constant is 2^64 over the golden ratio. */
static uint64_t scramble(int64_t offset) {
    const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15), once = (uint64_t)offset * golden;
    return (once ^ once >> 32) * golden;
}

/* Callers pass a copy of the struct, which no store to a slot can alias. */
MXK_INLINE int64_t find(const mxk_hit_counts *hits, int64_t offset) {
    if (!hits->hashed) return offset - hits->lowest;
    /* The hash, as a fraction, times the slots. It keeps as many bits as the product has room for.
     */
    const int room = __builtin_clzll((uint64_t)hits->slots);
    const int64_t key = offset - hits->lowest + 1;
    int64_t slot = (int64_t)((scramble(key) >> (64 - room)) * (uint64_t)hits->slots >> room);
    while (hits->keys[slot] && hits->keys[slot] != key)
        slot = slot + 1 < hits->slots ? slot + 1 : 0;
    hits->keys[slot] = key;
    return slot;
}

void mxk_hits_add(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count) {
    const mxk_hit_counts local = *hits;
    for (int64_t i = 0; i < count; i++) local.counts[find(&local, offsets[i])]++;
}

const int64_t *mxk_hits_find(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count,
                             int64_t *buffer) {
    const mxk_hit_counts local = *hits;
    if (!local.hashed && local.lowest == 0) return offsets;
    for (int64_t i = 0; i < count; i++) buffer[i] = find(&local, offsets[i]);
    return buffer;
}

/* Whether a slot is in use is not predictable, so each is listed, and a free one is overwritten. */
int64_t mxk_hits_list(const mxk_hit_counts *hits, int64_t begin, int64_t end, int64_t *slots) {
    const int64_t *counts = hits->counts;
    int64_t listed = 0;
    for (int64_t slot = begin; slot < end; slot++) {
        slots[listed] = slot;
        listed += counts[slot] != 0;
    }
    return listed;
}

/* Each count becomes the place of its slot's next item. */
int64_t mxk_hits_begin_sort(const mxk_hit_counts *hits) {
    const mxk_hit_counts local = *hits;
    int64_t total = 0;
    for (int64_t slot = 0; slot < local.slots; slot++) {
        const int64_t count = local.counts[slot];
        local.counts[slot] = total * (count != 0);
        total += count;
    }
    return total;
}

void mxk_hits_sort(const mxk_hit_counts *hits, const int64_t *offsets, int64_t count, int64_t base,
                   const int64_t *items, int64_t *sorted) {
    const mxk_hit_counts local = *hits;
    for (int64_t i = 0; i < count; i++)
        sorted[local.counts[find(&local, offsets[i])]++] = base + items[i];
}
