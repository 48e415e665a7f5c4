/* AVX-512 with VBMI, whose byte permutes are table look-ups. */
#ifndef MXKIT_CPU_VEC_X86_AVX512VBMI_H
#define MXKIT_CPU_VEC_X86_AVX512VBMI_H

#define VEC_HAS_BYTE_TABLES
#include "cpu/vec/x86/avx512.h"

/* table[index % 64] and table[index % 128]. */
MXK_INLINE vec lookup64(vec table, vec index) { return _mm512_permutexvar_epi8(index, table); }

MXK_INLINE vec lookup128(const vec table[2], vec index) {
    return _mm512_permutex2var_epi8(table[0], index, table[1]);
}

/* table[index % 32], in 32-bit lanes. */
MXK_INLINE vecf lookup_floats(const vec table[2], vec index) {
    return as_floats(_mm512_permutex2var_epi32(table[0], index, table[1]));
}

MXK_INLINE vec interleave_exponents(vec a, vec b) {
    const vec first_bits = _mm512_set1_epi64(0x0037002700170007);
    return _mm512_mask_multishift_epi64_epi8(add16(b, b), EVEN_BYTES, first_bits, a);
}

#define RAMP8(first, step) RAMP4(first, step), RAMP4((first) + 4 * (step), step)

MXK_INLINE vec deinterleave(vec v) {
    return lookup64(v,
                    (vec)(__v16si){RAMP8(0x06040200, 0x08080808), RAMP8(0x07050301, 0x08080808)});
}

MXK_INLINE vec deinterleave_upper(vec v) {
    return lookup64(v,
                    (vec)(__v16si){RAMP4(0x0E0A0602, 0x10101010), RAMP4(0x0F0B0703, 0x10101010)});
}

/* The high bytes of the 16-bit lanes of a pack_16, in order, in the first half of a vector. */
MXK_INLINE vec packed_high_bytes(vec v) {
    return lookup64(v,
                    (vec)(__v16si){RAMP4(0x07050301, 0x10101010), RAMP4(0x0F0D0B09, 0x10101010)});
}

/* a + b, rounded toward minus or plus infinity. */
MXK_INLINE vecf add_down(vecf a, vecf b) {
    return _mm512_add_round_ps(a, b, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
MXK_INLINE vecf add_up(vecf a, vecf b) {
    return _mm512_add_round_ps(a, b, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

#endif
