/* Largest magnitudes, found as integer maxima in lanes of the dtype's own width. */
#ifndef MXKIT_CPU_MX_SIMD_PEAKS_H
#define MXKIT_CPU_MX_SIMD_PEAKS_H

#include "cpu/vec/values.h"

/* What a peak leaves out. */
typedef enum skip { SKIP_NOTHING, SKIP_NAN, SKIP_NON_FINITE } skip;

/* The magnitudes of a vector of elements. Those that are left out become -1. */
MXK_INLINE vec magnitudes(mxk_dtype dtype, vec elements, skip what) {
    const uint32_t inf = dtype == MXK_F32 ? MXK_F32_INF : dtype == MXK_F16 ? 0x7C00 : 0x7F80;
    const uint32_t limit = what == SKIP_NAN ? inf : inf - 1;
    const vec v = elements & (dtype == MXK_F32 ? splat32(MXK_F32_MAGNITUDE) : splat16(0x7FFF));
    if (what == SKIP_NOTHING) return v;
    return v | (dtype == MXK_F32 ? sar32(sub32(splat32(limit), v), 31)
                                 : sar16(sub16(splat16((int)limit), v), 15));
}

MXK_INLINE vec larger(mxk_dtype dtype, vec a, vec b) {
    return dtype == MXK_F32 ? max_i32(a, b) : max_i16(a, b);
}

/* The peak of each 32-bit lane of magnitudes. Widening keeps a negative one negative, and a NaN. */
MXK_INLINE vec lane_peaks(mxk_dtype dtype, vec v) {
    if (dtype == MXK_F32) return v;
    const vec upper = max_i16(v, shl32(v, 16));
    if (dtype == MXK_BF16) return upper & splat32(0xFFFF0000);
    return as_bits(f16_to_floats(high_halves(upper, upper), 0));
}

/* The peaks of VEC_LANES cells, one to a lane. Reducing them together, in a tree that transposes as
 * it goes, costs three operations a vector, where reducing each alone would cost ten. With
 * `bounded`, only the first `bytes` exist. */
MXK_INLINE vec cell_peaks(mxk_dtype dtype, int cell_shift, skip what, const uint8_t *cells,
                          bool bounded, int64_t bytes) {
    const int vectors = (VEC_LANES * mxk_float_bytes(dtype) << cell_shift) / VEC_BYTES;
    const int leaves = vectors < VEC_LANES ? vectors : VEC_LANES, per_leaf = vectors / leaves;
    vec tree[VEC_LANES];
    UNROLLED
    for (int leaf = 0; leaf < leaves; leaf++) {
        UNROLLED
        for (int i = 0; i < per_leaf; i++) {
            const int offset = (leaf * per_leaf + i) * VEC_BYTES;
            const vec raw = bounded ? load_up_to(cells, offset, bytes) : vec_load(cells + offset);
            const vec v = magnitudes(dtype, raw, what);
            tree[leaf] = i ? larger(dtype, tree[leaf], v) : v;
        }
    }
    UNROLLED
    for (int level = 0; level < 4; level++) {
        const int pairs = leaves >> level >> 1;
        UNROLLED
        for (int i = 0; i < 2 * pairs; i += 2) {
            const vec a = tree[i], b = tree[i + 1];
            tree[i / 2] = larger(dtype, fold(a, b, level, 0), fold(a, b, level, 1));
        }
    }
#if VEC_BYTES == 64
    if (leaves < VEC_LANES) tree[0] = halves_in_order(tree[0]);
#endif
    return lane_peaks(dtype, tree[0]);
}

#endif
