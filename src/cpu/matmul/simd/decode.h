/* What the product's vector loops share: a step's scales, and prefetches. */
#ifndef MXKIT_CPU_MATMUL_SIMD_DECODE_H
#define MXKIT_CPU_MATMUL_SIMD_DECODE_H

#include "cpu/tier.h"

enum { PANEL_VECS = MXK_PANEL_ROWS / VEC_LANES };

/* An E4M3 code in the low byte of each 16 bits, as the f16 that is 2^-8 times its value. */
MXK_INLINE vec e4m3_as_f16(vec codes) {
    const vec halves = sar16(shl16(codes, 8), 1); /* with the sign in bit 14 too */
    /* Adding 1 to the NaN code carries into that bit, which makes a NaN of the f16. */
    return halves ^ (add16(halves, splat16(0x80)) & splat16(0x4000));
}

/* The scales of one step of a panel, by block and row, times mxk_scale_factor. */
MXK_INLINE void decode_scales(bool e4m3, int blocks, const uint8_t *scales, vecf *values) {
    /* Indices for lookup16 that put a row's byte at the top of its lane, above zeros. */
#define TOP(row) ((row) << 24 | 0x808080)
#define TOPS(row) TOP(row), TOP((row) + 1), TOP((row) + 2), TOP((row) + 3)
    static const uint32_t to_top[MXK_PANEL_ROWS] = {TOPS(0), TOPS(4), TOPS(8), TOPS(12)};
#undef TOPS
#undef TOP
    UNROLLED
    for (int64_t i = 0; i < (int64_t)blocks * PANEL_VECS; i += 1 + e4m3) {
        if (e4m3) {
            const vec halves = e4m3_as_f16(load_u8_as_16(scales + i * VEC_LANES));
            values[i] = f16_to_floats(halves, 0);
            values[i + 1] = f16_to_floats(halves, 1);
        } else {
            const vec doubled =
                add_sat_u8(load_repeated16(scales + i / PANEL_VECS * MXK_PANEL_ROWS), splat8(1));
            values[i] = as_floats(
                shr32(lookup16(doubled, vec_load(to_top + i % PANEL_VECS * VEC_LANES)), 1));
        }
    }
}

/* A strip's panels lie far apart, since four streams come from DRAM faster than one. The next strip
 * goes on where each of them ends, so a prefetch may run past the end. AVX-512 takes a line so soon
 * that it must ask further ahead, for which only L2 has room. */
enum { CODES_AHEAD = VEC_BYTES == 64 ? 2048 : 1024, SCALES_AHEAD = 256 };

MXK_INLINE void prefetch_step(const uint8_t *codes, int bytes, const uint8_t *scales) {
    UNROLLED
    for (int line = 0; line < bytes; line += MXK_CACHE_LINE)
        if (VEC_BYTES == 64)
            mxk_prefetch(codes, CODES_AHEAD + line);
        else
            mxk_prefetch_near(codes, CODES_AHEAD + line);
    mxk_prefetch_near(scales, SCALES_AHEAD);
}

#endif
