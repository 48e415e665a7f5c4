/* formats/reduce.h, on a vector of elements. */
#ifndef MXKIT_CPU_INDEX_SIMD_REDUCE_H
#define MXKIT_CPU_INDEX_SIMD_REDUCE_H

#include "cpu/vec/lanes.h"
#include "cpu/vec/pairs.h"
#include "formats/reduce.h"

MXK_INLINE vec accumulate(mxk_dtype dtype, bool multiplies, vec a, vec b) {
#define ACCUMULATE(lanes) (multiplies ? (lanes)a * (lanes)b : (lanes)a + (lanes)b)
    if (dtype == MXK_F32) return as_bits(replace_nan(ACCUMULATE(vecf), MXK_F32_NAN));
    if (dtype == MXK_F64) {
        const vec result = (vec)ACCUMULATE(lanes_f64);
        const vec is_nan = (vec)(((lanes_i64)result & INT64_MAX) > mxk_infinity_bits(dtype));
        return choose(is_nan, splat64(MXK_F64_NAN), result);
    }
    if (mxk_is_float(dtype)) {
        const pair p = unpack_pair(dtype, (packed){.first = a});
        const pair q = unpack_pair(dtype, (packed){.first = b});
        return pack_pair(dtype, canonical(multiplies ? mul_pairs(p, q) : add_pairs(p, q))).first;
    }
    switch (mxk_number_bytes(dtype)) {
    case 1: return (vec)ACCUMULATE(lanes_u8);
    case 2: return (vec)ACCUMULATE(lanes_u16);
    case 4: return (vec)ACCUMULATE(lanes_u32);
    default: return (vec)ACCUMULATE(lanes_u64);
    }
#undef ACCUMULATE
}

/* a > b, as integers of the size of `dtype`. */
MXK_INLINE vec is_greater(mxk_dtype dtype, vec a, vec b) {
    if (dtype == MXK_U8) return (vec)((lanes_u8)a > (lanes_u8)b);
    switch (mxk_number_bytes(dtype)) {
    case 1: return (vec)((lanes_i8)a > (lanes_i8)b);
    case 2: return (vec)((lanes_i16)a > (lanes_i16)b);
    case 4: return (vec)((lanes_i32)a > (lanes_i32)b);
    default: return (vec)((lanes_i64)a > (lanes_i64)b);
    }
}

MXK_INLINE vec splat_bits(mxk_dtype dtype, int64_t bits) {
    uint8_t element[8];
    mxk_store_integer(dtype, element, (uint64_t)bits);
    return splat_element(element, mxk_number_bytes(dtype));
}

/* Floats as integers of the same order, with -0 and +0 alike. */
MXK_INLINE vec ordinal(mxk_dtype dtype, vec v, vec magnitude) {
    const vec negative = is_greater(dtype, splat8(0), v), flipped = magnitude ^ negative;
    if (dtype == MXK_F64) return (vec)((lanes_u64)flipped - (lanes_u64)negative);
    return dtype == MXK_F32 ? sub32(flipped, negative) : sub16(flipped, negative);
}

/* `propagate_nan` is all ones or all zeros. */
MXK_INLINE vec keep_extreme(mxk_dtype dtype, bool greatest, vec propagate_nan, vec held,
                            vec offered) {
    vec a = held, b = offered, a_is_nan = splat8(0), b_is_nan = splat8(0);
    if (mxk_is_float(dtype)) {
        const vec sign = splat_bits(dtype, mxk_sign_bit(dtype));
        const vec infinity = splat_bits(dtype, mxk_infinity_bits(dtype));
        a_is_nan = is_greater(dtype, and_not(a, sign), infinity);
        b_is_nan = is_greater(dtype, and_not(b, sign), infinity);
        a = ordinal(dtype, a, and_not(a, sign));
        b = ordinal(dtype, b, and_not(b, sign));
    }
    const vec beats = greatest ? is_greater(dtype, b, a) : is_greater(dtype, a, b);
    return choose(and_not(choose(b_is_nan, propagate_nan, beats), a_is_nan), offered, held);
}

MXK_INLINE vec combine(mxk_dtype dtype, mxk_reduce reduce, vec propagate_nan, vec held,
                       vec offered) {
    if (reduce == MXK_REDUCE_AMIN || reduce == MXK_REDUCE_AMAX)
        return keep_extreme(dtype, reduce == MXK_REDUCE_AMAX, propagate_nan, held, offered);
    return accumulate(dtype, reduce == MXK_REDUCE_MUL, held, offered);
}

#endif
