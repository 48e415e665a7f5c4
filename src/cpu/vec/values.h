/* f32, f16 and bf16 in vectors. `dtype` is a constant wherever these are inlined. */
#ifndef MXKIT_CPU_VEC_VALUES_H
#define MXKIT_CPU_VEC_VALUES_H

#include "cpu/vec/vec.h"
#include "cpu/vec/with_dtype.h"
#include "formats/float.h"

/* VEC_LANES elements from `index` on. */
MXK_INLINE vecf load_values(mxk_dtype dtype, const uint8_t *array, int64_t index) {
    if (dtype == MXK_F32) return vecf_load(array + 4 * index);
    return dtype == MXK_F16 ? load_f16(array + 2 * index) : load_bf16(array + 2 * index);
}

/* The first 16 bits, sign included, of 2 * VEC_LANES elements. */
MXK_INLINE vec load_top_halves(mxk_dtype dtype, const uint8_t *array, int64_t index) {
    if (dtype != MXK_F32) return vec_load(array + 2 * index);
    return high_halves(vec_load(array + 4 * index), vec_load(array + 4 * index + VEC_BYTES));
}

/* 2 * VEC_LANES elements cut to bf16, with the last bit set if that lost anything. They round to
 * any shorter format as the originals do. */
MXK_INLINE vec load_sticky_bf16(mxk_dtype dtype, const uint8_t *array, int64_t index) {
    if (dtype == MXK_BF16) return vec_load(array + 2 * index);
    return sticky_halves(as_bits(load_values(dtype, array, index)),
                         as_bits(load_values(dtype, array, index + VEC_LANES)));
}

/* Rounds floats, given as their two halves, to nearest even. MXK_F32_NAN survives. */
MXK_INLINE vec round_to_bf16(vec high, vec low) {
    /* Half a step rounds up unless `high` is even. */
#if VEC_BYTES == 64
    return count_greater_u16(high, low | (high & splat16(1)), splat16(0x8000));
#else
    return add16(high, shr16(sub_sat_u16(low, and_not(splat16(1), high)), 15));
#endif
}

/* a, then b. */
MXK_INLINE vec floats_to_bf16(vecf a, vecf b) {
    return round_to_bf16(high_halves(as_bits(a), as_bits(b)), low_halves(as_bits(a), as_bits(b)));
}

/* 2 * VEC_LANES elements from `index` on. `exact` promises that bf16 holds them as they are. */
MXK_INLINE void store_values(mxk_dtype dtype, uint8_t *array, int64_t index, vecf a, vecf b,
                             bool exact, store_mode mode) {
    if (dtype == MXK_F32) {
        put_bytes(array + 4 * index, as_bits(a), VEC_BYTES, mode);
        put_bytes(array + 4 * index + VEC_BYTES, as_bits(b), VEC_BYTES, mode);
        return;
    }
    const vec halves = dtype == MXK_F16 ? floats_to_f16(a, b)
                       : exact          ? high_halves(as_bits(a), as_bits(b))
                                        : floats_to_bf16(a, b);
    put_bytes(array + 2 * index, halves, VEC_BYTES, mode);
}

/* The loops over a span keep one multiplier for each "cell" of 16 or 32 elements, whatever the
 * block size; the loops over columns keep one for each element. */
enum { CELL_SHIFT_COLUMNS = 0 };

static inline int cell_shift_for(int block_size) { return block_size == 16 ? 4 : 5; }

/* The multipliers of the VEC_LANES elements from index + offset on, where `index` starts a cell or
 * `offset` stays within one. */
MXK_INLINE vecf load_multipliers(const float *multipliers, int cell_shift, int64_t index,
                                 int offset) {
    if (cell_shift == CELL_SHIFT_COLUMNS) return vecf_load(multipliers + index + offset);
    return splatf(multipliers[(index >> cell_shift) + (offset >> cell_shift)]);
}

#endif
