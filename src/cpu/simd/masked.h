/* Stores that leave some elements of a vector's place unwritten, since other threads may own them.
 */
#ifndef MXKIT_CPU_SIMD_MASKED_H
#define MXKIT_CPU_SIMD_MASKED_H

#include <string.h>

#include "cpu/simd/vec.h"

/* Stores each element of `size` bytes, 1, 2 or 4, whose lane of `mask` is all ones. The other lanes
 * are zeros. A tier that has an instruction for this states the least size that it takes. */
MXK_INLINE void store_where(int size, uint8_t *p, vec v, vec mask) {
#ifdef LEAST_MASKED_BYTES
    if (size >= LEAST_MASKED_BYTES) {
        store_under_mask(p, v, mask);
        return;
    }
#endif
    /* The mask is not predictable, so the places to store are listed without a branch. */
    uint8_t elements[VEC_BYTES], chosen[VEC_BYTES], places[VEC_BYTES];
    int count = 0;
    vec_store(elements, v);
    vec_store(chosen, mask);
    UNROLLED
    for (int at = 0; at < VEC_BYTES; at += size) {
        places[count] = (uint8_t)at;
        count += chosen[at] & 1;
    }
    for (int i = 0; i < count; i++) memcpy(p + places[i], elements + places[i], (size_t)size);
}

#endif
