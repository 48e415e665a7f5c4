/* Stores that leave some elements of a vector's place unwritten, since other threads may own them.
 */
#ifndef MXKIT_CPU_VEC_MASKED_H
#define MXKIT_CPU_VEC_MASKED_H

#include <string.h>

#include "cpu/vec/lanes.h"

/* A bit for the first byte of each element whose lane of `mask` is set. The product gathers the
 * lowest bits of 8 bytes in its highest byte. */
MXK_INLINE uint64_t first_bytes(int size, vec mask) {
    const vec lowest = size == 1 ? splat8(1) : size == 2 ? splat16(1) : splat32(1);
    const lanes_u64 words = (lanes_u64)(mask & lowest);
    uint64_t bits = 0;
    UNROLLED
    for (int i = 0; i < VEC_BYTES / 8; i++)
        bits |= words[i] * UINT64_C(0x0102040810204080) >> 56 << 8 * i;
    return bits;
}

/* Stores each element of `size` bytes, 1, 2 or 4, whose lane of `mask` is all ones. The other lanes
 * are zeros. A tier that has an instruction for this states the least size that it takes. */
MXK_INLINE void store_where(int size, uint8_t *p, vec v, vec mask) {
#ifdef LEAST_MASKED_BYTES
    if (size >= LEAST_MASKED_BYTES) {
        store_under_mask(p, v, mask);
        return;
    }
#endif
    uint8_t elements[VEC_BYTES];
    vec_store(elements, v);
    for (uint64_t left = first_bytes(size, mask); left; left &= left - 1) {
        const int at = __builtin_ctzll(left);
        memcpy(p + at, elements + at, (size_t)size);
    }
}

#endif
