/* Vectors for AVX-512 F, BW, DQ and VL. avx2.h says what each function does. */
#ifndef MXKIT_CPU_X86_AVX512_H
#define MXKIT_CPU_X86_AVX512_H

#include <immintrin.h>

typedef __m512i vec;
typedef __m512 vecf;
#define VEC_BYTES 64
#define MM(name) _mm512_##name
#define MM_SI(name) _mm512_##name##_si512

#include "cpu/x86/common.h"

/* Shuffle indices: the 32-bit lanes first, first + step, first + 2 * step and so on. */
#define RAMP4(first, step) (first), (first) + (step), (first) + 2 * (step), (first) + 3 * (step)
#define RAMP(first, step) \
    ((vec)(__v16si){RAMP4(first, step), RAMP4((first) + 4 * (step), step), RAMP4((first) + 8 * (step), step), RAMP4((first) + 12 * (step), step)})

MXK_INLINE __m256i load_half(const void *p) { return _mm256_loadu_si256(p); }

MXK_INLINE vec load_up_to(const uint8_t *base, int64_t offset, int64_t bytes) {
    if (bytes >= offset + VEC_BYTES) return vec_load(base + offset);
    return bytes > offset ? _mm512_zextsi256_si512(load_half(base + offset)) : splat8(0);
}

MXK_INLINE vec load_repeated16(const void *p) { return _mm512_broadcast_i32x4(_mm_loadu_si128(p)); }

MXK_INLINE vec load_u8_as_16(const void *p) { return _mm512_cvtepu8_epi16(load_half(p)); }
MXK_INLINE vec load_u8_as_32(const void *p) { return _mm512_cvtepu8_epi32(_mm_loadu_si128(p)); }
MXK_INLINE vec load_i8_as_32(const void *p) { return _mm512_cvtepi8_epi32(_mm_loadu_si128(p)); }
MXK_INLINE vecf load_f16(const void *p) { return _mm512_cvtph_ps(load_half(p)); }

MXK_INLINE vecf load_bf16(const void *p) {
    const vec halves = _mm512_castsi256_si512(load_half(p));
    return as_floats(_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, RAMP(0, 0x10000), halves));
}

MXK_INLINE vecf f16_to_floats(vec v, int half) {
    return _mm512_cvtph_ps(half ? _mm512_extracti64x4_epi64(v, 1) : _mm512_castsi512_si256(v));
}

MXK_INLINE vec floats_to_f16(vecf a, vecf b) {
    const vec first = _mm512_castsi256_si512(_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
    return _mm512_inserti64x4(first, _mm512_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT), 1);
}

MXK_INLINE vec high_halves(vec a, vec b) {
    return _mm512_permutex2var_epi16(a, RAMP(0x30001, 0x40004), b);
}

MXK_INLINE vec in_order(vec v) {
    const vec order = (vec)(__v16si){RAMP4(0, 4), RAMP4(1, 4), RAMP4(2, 4), RAMP4(3, 4)};
    return _mm512_permutexvar_epi32(order, v);
}

MXK_INLINE vec narrow_16(vec v) { return _mm512_castsi256_si512(_mm512_cvtepi16_epi8(v)); }

MXK_INLINE void store_32_as_u8(uint8_t *p, vec v) {
    _mm_storeu_si128((void *)p, _mm512_cvtepi32_epi8(v));
}

MXK_INLINE vec fold(vec a, vec b, int level, int side) {
    (void)level;
    return _mm512_permutex2var_epi32(a, side ? RAMP(1, 2) : RAMP(0, 2), b);
}

MXK_INLINE vec if_greater_i32(vec a, vec b, vec yes, vec no) {
    return _mm512_mask_mov_epi32(no, _mm512_cmpgt_epi32_mask(a, b), yes);
}

MXK_INLINE vec if_negative_i8(vec sign, vec yes, vec no) {
    return _mm512_mask_mov_epi8(no, _mm512_movepi8_mask(sign), yes);
}

MXK_INLINE bool any_bit(vec v) { return _mm512_test_epi32_mask(v, v) != 0; }

#endif
