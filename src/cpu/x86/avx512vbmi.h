/* AVX-512 with VBMI, whose byte permutes are table look-ups. */
#ifndef MXKIT_CPU_X86_AVX512VBMI_H
#define MXKIT_CPU_X86_AVX512VBMI_H

#include "cpu/x86/avx512.h"

#define VEC_HAS_BYTE_TABLES

/* table[index % 64] and table[index % 128]. */
MXK_INLINE vec lookup64(vec table, vec index) { return _mm512_permutexvar_epi8(index, table); }

MXK_INLINE vec lookup128(const vec table[2], vec index) {
    return _mm512_permutex2var_epi8(table[0], index, table[1]);
}

/* The low (0) or high (1) byte of each 16 bits in a, then in b. */
MXK_INLINE vec byte_plane(vec a, vec b, int which) {
    const vec index = which ? RAMP(0x07050301, 0x08080808) : RAMP(0x06040200, 0x08080808);
    return _mm512_permutex2var_epi8(a, index, b);
}

/* The lower 16 bits of each 32 in a, then in b. */
MXK_INLINE vec low_halves(vec a, vec b) {
    return _mm512_permutex2var_epi16(a, RAMP(0x20000, 0x40004), b);
}

#endif
