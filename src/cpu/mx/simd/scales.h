/* mxk_choose_scale and mxk_scale_value, for VEC_LANES blocks at once. Magnitudes are compared, and
 * clamped, as integers. */
#ifndef MXKIT_CPU_MX_SIMD_SCALES_H
#define MXKIT_CPU_MX_SIMD_SCALES_H

#include "cpu/vec/vec.h"
#include "formats/mx.h"

typedef struct block_scales {
    vec bytes; /* one to a 32-bit lane */
    vec multipliers;
} block_scales;

MXK_INLINE vec splat_bits(float value) { return as_bits(splatf(value)); }

MXK_INLINE vec times(vec bits, float factor) { return as_bits(as_floats(bits) * splatf(factor)); }

/* 2^(field - 127), for fields from 0 to 254. */
MXK_INLINE vec powers_of_two(vec field) { return max_i32(shl32(field, 23), splat_bits(0x1p-127F)); }

MXK_INLINE block_scales choose_e8m0(const mxk_mx_codec *codec, vec peaks) {
    const vec zero = splat32(0), largest = splat32(MXK_E8M0_NAN - 1);
    vec scale;
    if (codec->formula == MXK_FORMULA_CARRY) {
        const vec exponent = shr32(add32(peaks, splat32(codec->carry)), 23);
        scale = max_i32(sub32(exponent, splat32((uint32_t)codec->element.emax)), zero);
    } else {
        const vec bounded =
            if_greater_i32(peaks, zero, max_i32(peaks, splat_bits(codec->low)), zero);
        const vec quotient = times(bounded, codec->ratio);
        scale = shr32(add32(quotient, splat32(MXK_F32_FRACTION)), 23);
        scale = if_greater_i32(quotient, splat32(codec->zero_up_to), scale, zero);
    }
    scale = min_i32(scale, largest);
    const vec multipliers = powers_of_two(sub32(largest, scale));
    return (block_scales){scale, codec->flush ? if_greater_i32(scale, zero, multipliers, zero)
                                              : multipliers};
}

MXK_INLINE block_scales choose_e4m3(const mxk_mx_codec *codec, vec peaks) {
    const vec zero = splat32(0), least_normal = splat_bits(0x1p-6F);
    const bool cann = codec->formula == MXK_FORMULA_NVFP4_CANN;
    vec ideal =
        cann ? times(max_i32(peaks, splat_bits(codec->low)), codec->ratio)
        : mxk_divides(codec)
            ? times(as_bits(as_floats(peaks) / splatf(6)), codec->global)
            : max_i32(as_bits(as_floats(peaks) / splatf(6) / splatf(codec->global)), least_normal);
    ideal = min_i32(ideal, splat_bits(MXK_ELEMENT_E4M3->max));

    /* Adding 2^20 times the binade rounds to three mantissa bits, and counts the steps. */
    const vec binade = max_i32(ideal & splat32(MXK_F32_INF), least_normal);
    const vecf sum = mul_add(as_floats(binade), splatf(0x1p20F), as_floats(ideal));
    const vecf value = mul_sub_from(as_floats(binade), splatf(0x1p20F), sum);
    const vec code = add32(shr32(sub32(binade, least_normal), 20), as_bits(sum) & splat32(31));
    if (mxk_divides(codec)) {
        const vec nonzero = if_greater_i32(code, zero, as_bits(value), splat_bits(0.125F));
        return (block_scales){if_greater_i32(code, zero, code, splat32(MXK_E4M3_EIGHTH)),
                              as_bits(as_floats(nonzero) / splatf(codec->global))};
    }
    const vec multipliers = as_bits(splatf(codec->inverse_global) / value);
    if (!cann) return (block_scales){code, multipliers};
    return (block_scales){if_greater_i32(peaks, zero, code, zero),
                          if_greater_i32(peaks, zero, multipliers, zero)};
}

MXK_INLINE block_scales choose_block_scales(const mxk_mx_codec *codec, vec signed_peaks) {
    const vec peaks = signed_peaks & splat32(MXK_F32_MAGNITUDE),
              limit = splat32(codec->nan_from - 1);
    const bool e4m3 = mxk_scales_are_e4m3(codec);
    const block_scales chosen = e4m3 ? choose_e4m3(codec, peaks) : choose_e8m0(codec, peaks);
    const vec nan_scale = splat32(e4m3 ? MXK_E4M3_NAN : MXK_E8M0_NAN);
    return (block_scales){if_greater_i32(peaks, limit, nan_scale, chosen.bytes),
                          if_greater_i32(peaks, limit, splat32(MXK_F32_NAN), chosen.multipliers)};
}

/* The fast path takes blocks if no product is NaN or above this bound. It leaves room over the
 * format's largest value, and keeps every table index in range. */
MXK_INLINE bool fits_fast_path(const mxk_element *element, vec largest_products) {
    const vec bound = splat_bits(3.9375F * mxk_pow2(element->emax));
    return !any_bit(sar32(sub32(bound, largest_products), 31));
}

/* For both, `bytes` holds one scale to a 32-bit lane. */
MXK_INLINE vecf e4m3_values(vec bytes) {
    const vec code = bytes & splat32(0x7F), sign = shl32(bytes, 24) & splat32(MXK_F32_SIGN);
    const vec normal = add32(shl32(code, 20), splat32((127 - 7) << 23));
    const vec subnormal = as_bits(i32_to_floats(code) * splatf(0x1p-9F));
    vec magnitude = if_greater_i32(code, splat32(7), normal, subnormal);
    magnitude = if_greater_i32(code, splat32(MXK_E4M3_NAN - 1), splat32(MXK_F32_NAN), magnitude);
    return as_floats(magnitude | sign);
}

/* An overflow is left as Inf, for the caller to saturate. */
MXK_INLINE vecf scale_values(const mxk_mx_codec *codec, vec bytes) {
    if (mxk_divides(codec)) return e4m3_values(bytes) / splatf(codec->global);
    if (mxk_scales_are_e4m3(codec)) return e4m3_values(bytes) * splatf(codec->global);
    return as_floats(if_greater_i32(bytes, splat32(MXK_E8M0_NAN - 1), splat32(MXK_F32_NAN),
                                    powers_of_two(bytes)));
}

#endif
