/* Counts the updates that reach each offset, for a mean, in memory that follows their number. */
#ifndef MXKIT_CPU_TALLY_H
#define MXKIT_CPU_TALLY_H

#include <stdbool.h>
#include <stdint.h>

/* Offsets that lie close together get a slot each. Others share a hash table. */
typedef struct mxk_tally {
    int64_t slots, lowest;
    bool hashed;
    int64_t *counts, *keys; /* a free slot has a count of 0; there are keys only if hashed */
} mxk_tally;

/* Sizes a tally for at most `distinct` offsets, among the `span` from `lowest` on. */
mxk_tally mxk_tally_for(int64_t distinct, int64_t lowest, int64_t span);
int64_t mxk_tally_bytes(const mxk_tally *tally);

/* Gives it that much aligned memory, and empties it. */
void mxk_tally_start(mxk_tally *tally, void *memory);

void mxk_tally_add(const mxk_tally *tally, const int64_t *offsets, int64_t count);

/* Empties slots [begin, end) into two lists with room for as many, and returns their length. Each
 * count is raised by `extra`. */
int64_t mxk_tally_drain(const mxk_tally *tally, int64_t begin, int64_t end, int64_t extra,
                        int64_t *offsets, int64_t *counts);

#endif
