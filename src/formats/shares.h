/* How the updates that a put reduces into one element share its gradient. They are tallied in f64,
 * in their order, and each then gets its share from that tally:
 *
 *              value                            count
 *   mean                                        terms
 *   mul        the product of all but zeros     zeros
 *   amax       the extreme                      terms that equal it
 *
 * An amin is the amax of the negated terms, so `reduce` is one of those three. */
#ifndef MXKIT_FORMATS_SHARES_H
#define MXKIT_FORMATS_SHARES_H

#include "formats/reduce.h"

/* Where other libraries depart from the true derivative of a put. */
typedef struct mxk_gradient_quirks {
    bool every_update; /* gets the gradient of an assignment, and not only the last */
    bool counts_self;  /* among those that tie for an extreme, even without include_self */
    bool spreads_nan;  /* an extreme that is NaN gives that as every gradient */
} mxk_gradient_quirks;

/* Which of two it is cannot be predicted, so this has no branch. */
MXK_INLINE double mxk_either(bool first, double a, double b) {
    uint64_t bits[2];
    memcpy(&bits[0], &a, sizeof a);
    memcpy(&bits[1], &b, sizeof b);
    bits[1] ^= (bits[0] ^ bits[1]) & (0 - (uint64_t)first);
    memcpy(&b, &bits[1], sizeof b);
    return b;
}

MXK_INLINE void mxk_start_tally(mxk_reduce reduce, bool include_self, double self, double *value,
                                int64_t *count) {
    const bool is_factor = reduce == MXK_REDUCE_MUL && include_self && self != 0;
    *count = include_self && !is_factor;
    if (reduce == MXK_REDUCE_AMAX) *value = self;
    if (reduce == MXK_REDUCE_MUL) *value = mxk_either(is_factor, self, 1);
}

MXK_INLINE void mxk_tally(mxk_reduce reduce, bool propagate_nan, double term, double *value,
                          int64_t *count) {
    if (reduce == MXK_REDUCE_MEAN) {
        ++*count;
    } else if (reduce == MXK_REDUCE_MUL) {
        *count += term == 0;
        *value *= mxk_either(term == 0, 1, term);
    } else {
        bool wins = (*count == 0) | (term > *value), joins = term == *value;
        if (MXK_UNLIKELY(isnan(term)) && propagate_nan) wins |= !(joins = isnan(*value));
        *count = ((*count + joins) & ((int64_t)wins - 1)) | wins;
        *value = mxk_either(wins, term, *value);
    }
}

/* A factor's part of the product's gradient, with no division by 0. */
MXK_INLINE double mxk_share_of_product(double gradient, double factor, double product,
                                       int64_t zeros) {
    if (MXK_UNLIKELY(zeros)) return zeros == 1 && factor == 0 ? gradient * product : 0;
    return gradient * (product / factor);
}

/* Of one term: an update, or the element that arr had, which is `self`. */
MXK_INLINE double mxk_share_of(mxk_reduce reduce, mxk_gradient_quirks quirks, bool include_self,
                               double gradient, double term, double self, double value,
                               int64_t count) {
    if (reduce == MXK_REDUCE_MUL) return mxk_share_of_product(gradient, term, value, count);
    if (reduce == MXK_REDUCE_AMAX && quirks.counts_self && !include_self) count += self == value;
    const double each = gradient / (double)count;
    if (reduce == MXK_REDUCE_MEAN) return each;
    if (MXK_UNLIKELY(isnan(value))) return quirks.spreads_nan ? value : isnan(term) ? each : 0;
    return mxk_either(term == value, each, 0);
}

#endif
