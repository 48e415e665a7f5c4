#include "cpu/tally.h"

#include <string.h>

mxk_tally mxk_tally_for(int64_t distinct, int64_t lowest, int64_t span) {
    int64_t slots = 2;
    while (slots < 2 * distinct) slots *= 2;
    const bool hashed = span > 2 * slots; /* whichever is smaller */
    return (mxk_tally){.slots = hashed ? slots : span, .lowest = lowest, .hashed = hashed};
}

int64_t mxk_tally_bytes(const mxk_tally *tally) { return tally->slots * (tally->hashed ? 16 : 8); }

void mxk_tally_start(mxk_tally *tally, void *memory) {
    tally->counts = memset(memory, 0, (size_t)mxk_tally_bytes(tally));
    tally->keys = tally->counts + tally->slots;
}

/* Offsets are often multiples of a large stride, which one product would leave in clusters. The
 * constant is 2^64 over the golden ratio. */
static uint64_t scramble(int64_t offset) {
    const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15), once = (uint64_t)offset * golden;
    return (once ^ once >> 32) * golden;
}

void mxk_tally_add(const mxk_tally *tally, const int64_t *offsets, int64_t count) {
    const mxk_tally local = *tally; /* which no store to a count can alias */
    if (!local.hashed) {
        for (int64_t i = 0; i < count; i++) local.counts[offsets[i] - local.lowest]++;
        return;
    }
    const int shift = 64 - __builtin_ctzll((uint64_t)local.slots);
    for (int64_t i = 0; i < count; i++) {
        int64_t slot = (int64_t)(scramble(offsets[i]) >> shift);
        while (local.counts[slot] && local.keys[slot] != offsets[i])
            slot = (slot + 1) & (local.slots - 1);
        local.keys[slot] = offsets[i];
        local.counts[slot]++;
    }
}

/* Whether a slot is free is not predictable, so each is listed, and a free one is overwritten. */
int64_t mxk_tally_drain(const mxk_tally *tally, int64_t begin, int64_t end, int64_t extra,
                        int64_t *offsets, int64_t *counts) {
    const mxk_tally local = *tally;
    int64_t listed = 0;
    for (int64_t slot = begin; slot < end; slot++) {
        const int64_t count = local.counts[slot];
        offsets[listed] = local.hashed ? local.keys[slot] : local.lowest + slot;
        counts[listed] = count + extra;
        listed += count != 0;
    }
    memset(local.counts + begin, 0, (size_t)(end - begin) * sizeof *local.counts);
    return listed;
}
