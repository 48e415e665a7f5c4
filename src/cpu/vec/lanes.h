/* A vec as lanes of each arithmetic type, for the compiler's own operators. A comparison gives all
 * ones in each lane where it holds. */
#ifndef MXKIT_CPU_VEC_LANES_H
#define MXKIT_CPU_VEC_LANES_H

#include "cpu/vec/vec.h"

#define LANES(name, type) typedef type name __attribute__((vector_size(VEC_BYTES)))
LANES(lanes_i8, int8_t);
LANES(lanes_u8, uint8_t);
LANES(lanes_i16, int16_t);
LANES(lanes_u16, uint16_t);
LANES(lanes_i32, int32_t);
LANES(lanes_u32, uint32_t);
LANES(lanes_i64, int64_t);
LANES(lanes_u64, uint64_t);
LANES(lanes_f64, double);
#undef LANES

MXK_INLINE vec splat64(uint64_t value) { return (vec)((lanes_u64){0} + value); }

MXK_INLINE vec choose(vec mask, vec yes, vec no) { return (mask & yes) | and_not(no, mask); }

/* Copies of one element of 1, 2, 4, 8 or 16 bytes. */
MXK_INLINE vec splat_element(const uint8_t *element, int size) {
    union {
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } bits;
    if (size == 1) return splat8(*element);
    if (size == 2) return memcpy(&bits, element, 2), splat16(bits.two);
    if (size == 4) return memcpy(&bits, element, 4), splat32(bits.four);
    if (size == 8) return memcpy(&bits, element, 8), splat64(bits.eight);
    return load_repeated16(element);
}

#endif
