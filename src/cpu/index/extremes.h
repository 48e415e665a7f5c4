/* The backward pass of an amax or an amin of whole rows, in loops that compilers vectorise. It
 * gives the results of formats/shares.h for floats of up to 32 bits, which compare in f32 as in
 * f64. */
#ifndef MXKIT_CPU_INDEX_EXTREMES_H
#define MXKIT_CPU_INDEX_EXTREMES_H

#include <stdalign.h>

#include "formats/shares.h"

enum { MXK_MOST_EXTREMES = 256 };

/* Of a dense piece of one row of arr, which gets fewer than 2^31 terms. */
typedef struct mxk_extremes {
    mxk_dtype dtype;
    int64_t count;
    float sign; /* -1 for an amin */
    alignas(MXK_CACHE_LINE) float values[MXK_MOST_EXTREMES];
    int32_t ties[MXK_MOST_EXTREMES];
    uint32_t shares[MXK_MOST_EXTREMES]; /* the bits of each in the dtype */
} mxk_extremes;

void mxk_start_extremes(mxk_extremes *row, mxk_dtype dtype, mxk_reduce reduce, int64_t count);

/* Returns false if a term is NaN, which these do not take. */
bool mxk_tally_extremes(mxk_extremes *row, const uint8_t *terms);

/* `counted` is NULL, or terms that count if they tie, though they are no part of the extreme. */
void mxk_divide_among_ties(mxk_extremes *row, const uint8_t *gradients, const uint8_t *counted);

void mxk_hand_out_to_ties(const mxk_extremes *row, const uint8_t *terms, uint8_t *terms_grad);

#endif
