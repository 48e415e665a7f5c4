#include "cpu/index/extremes.h"

#include "cpu/vec/with_dtype.h"

void mxk_start_extremes(mxk_extremes *row, mxk_dtype dtype, mxk_reduce reduce, int64_t count) {
    row->dtype = dtype;
    row->count = count;
    row->sign = reduce == MXK_REDUCE_AMIN ? -1 : 1;
    for (int64_t i = 0; i < count; i++) row->values[i] = -INFINITY, row->ties[i] = 0;
}

MXK_INLINE bool tally_as(mxk_dtype dtype, mxk_extremes *restrict row,
                         const uint8_t *restrict terms) {
    int32_t has_nan = 0;
    for (int64_t i = 0; i < row->count; i++) {
        const float term = row->sign * mxk_load_float(dtype, terms, i), value = row->values[i];
        has_nan |= -(int32_t)(term != term);
        row->ties[i] = (row->ties[i] & -(int32_t)(term <= value)) + (term >= value);
        row->values[i] = term > value ? term : value;
    }
    return !has_nan;
}

bool mxk_tally_extremes(mxk_extremes *row, const uint8_t *terms) {
    return WITH_DTYPE(row->dtype, tally_as, row, terms);
}

MXK_INLINE void divide_as(mxk_dtype dtype, mxk_extremes *restrict row,
                          const uint8_t *restrict gradients, const uint8_t *restrict counted) {
    for (int64_t i = 0; counted && i < row->count; i++)
        row->ties[i] += row->sign * mxk_load_float(dtype, counted, i) == row->values[i];
    for (int64_t i = 0; i < row->count; i++) {
        const float share =
            mxk_canonical((float)((double)mxk_load_float(dtype, gradients, i) / row->ties[i]));
        row->shares[i] = dtype == MXK_F32   ? mxk_f32_bits(share)
                         : dtype == MXK_F16 ? mxk_f32_to_f16(share)
                                            : mxk_f32_to_bf16(share);
    }
}

void mxk_divide_among_ties(mxk_extremes *row, const uint8_t *gradients, const uint8_t *counted) {
    WITH_DTYPE(row->dtype, divide_as, row, gradients, counted);
}

MXK_INLINE void hand_out_as(mxk_dtype dtype, const mxk_extremes *restrict row,
                            const uint8_t *restrict terms, uint8_t *restrict terms_grad) {
    for (int64_t i = 0; i < row->count; i++) {
        const uint32_t ties = row->sign * mxk_load_float(dtype, terms, i) == row->values[i];
        const uint32_t wide = row->shares[i] & -ties;
        const uint16_t narrow = (uint16_t)wide;
        if (dtype == MXK_F32)
            memcpy(terms_grad + 4 * i, &wide, sizeof wide);
        else
            memcpy(terms_grad + 2 * i, &narrow, sizeof narrow);
    }
}

void mxk_hand_out_to_ties(const mxk_extremes *row, const uint8_t *terms, uint8_t *terms_grad) {
    WITH_DTYPE(row->dtype, hand_out_as, row, terms, terms_grad);
}
