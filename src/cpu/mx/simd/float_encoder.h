/* Encodes products in f32 lanes, for any format and rounding, by letting the FPU round.
 *
 * Let b be the power of two at or below a magnitude, but no less than the format's least normal.
 * The last place of b * 2^(23 - m) is the format's step there. So adding the magnitude to it rounds
 * to nearest even, and leaves the number of steps in the sum's low half and b's exponent in its
 * high half. One multiply-add of the two halves then makes the code. */
#ifndef MXKIT_CPU_MX_SIMD_FLOAT_ENCODER_H
#define MXKIT_CPU_MX_SIMD_FLOAT_ENCODER_H

#include "cpu/vec/vec.h"
#include "formats/mx.h"

typedef struct float_encoder {
    vec tie_break; /* 1 moves a tie away from zero, and moves nothing else across one */
    vec least_normal;
    vecf magic;  /* 2^(23 - m), with low bits that cancel the exponent's bias in the code */
    vec weights; /* of the two halves; they give the code, times 2^(7 - m) */
    vec unshift; /* divides that out */
    vec top;
    vec flip, offset; /* the code of a negative value is (code ^ flip) + offset */
    /* Only for the other roundings, and for extreme values. */
    bool floor;
    vec max, nan_product, underflow_to;
    /* Only for stochastic rounding. */
    vecf fine_magic; /* 2^(7 - m) */
    vec gap, first;  /* in words: 2^7 - 2^m, and what the code of zero comes to */
} float_encoder;

MXK_INLINE float_encoder make_float_encoder(const mxk_mx_codec *codec) {
    const mxk_element *element = &codec->element;
    const uint32_t m = (uint32_t)element->mantissa_bits, least = (uint32_t)(128 - element->bias);
    return (float_encoder){
        .tie_break = splat32(codec->rounding == MXK_ROUNDING_ROUND),
        .least_normal = splat32(least << 23),
        .magic = as_floats(splat32((127 + 23 - m) << 23 | (0x10000 - ((least + 23 - m) << m)))),
        .weights = splat32(1U << 16 | 1U << (7 - m)),
        .unshift = splat16(1 << (9 + m)),
        .top = splat8(element->top),
        .flip = splat8(element->is_integer ? 0xFF : 0),
        .offset = splat8(element->is_integer ? 1 : 1 << (element->bits - 1)),
        .floor = codec->rounding == MXK_ROUNDING_FLOOR,
        .max = as_bits(splatf(element->max)),
        .nan_product = as_bits(splatf(codec->nan_product)),
        .underflow_to = as_bits(splatf(codec->underflow_to)),
        .fine_magic = splatf(mxk_pow2(7 - (int)m)),
        .gap = splat16(128 - (1 << m)),
        .first = splat16((int)((least + 7 - m) << m)),
    };
}

MXK_INLINE vecf binade_of(const float_encoder *encoder, vec magnitude) {
    return as_floats(max_i32(magnitude & splat32(MXK_F32_INF), encoder->least_normal));
}

/* From two vectors of codes in words, and the products for their signs, to a code in each byte.
 * They are in the order that packing leaves: see in_order. */
MXK_INLINE vec add_signs(const float_encoder *encoder, const vec codes[2], const vec products[4]) {
    const vec signs =
        pack_i16(pack_i32(products[0], products[1]), pack_i32(products[2], products[3]));
    const vec positive = min_u8(pack_u16(codes[0], codes[1]), encoder->top);
    const vec negative = add8(positive ^ encoder->flip, encoder->offset);
    return if_negative_i8(signs, negative, positive);
}

/* Likewise, from four vectors of sums. */
MXK_INLINE vec finish_codes(const float_encoder *encoder, const vec sums[4],
                            const vec products[4]) {
    vec codes[2];
    UNROLLED
    for (int i = 0; i < 4; i += 2) {
        const vec shifted =
            pack_i32(dot_i16(sums[i], encoder->weights), dot_i16(sums[i + 1], encoder->weights));
        codes[i / 2] = mul_high_u16(shifted, encoder->unshift);
    }
    return add_signs(encoder, codes, products);
}

/* VEC_BYTES products, none of them NaN, rounded to nearest. */
MXK_INLINE vec encode_nearest(const float_encoder *encoder, const vec products[4]) {
    vec sums[4];
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const vec magnitude = (products[i] & splat32(MXK_F32_MAGNITUDE)) | encoder->tie_break;
        sums[i] =
            as_bits(mul_add(binade_of(encoder, products[i]), encoder->magic, as_floats(magnitude)));
    }
    return finish_codes(encoder, sums, products);
}

MXK_INLINE vec without_nan(const float_encoder *encoder, vec product) {
    return if_greater_i32(product & splat32(MXK_F32_MAGNITUDE), splat32(MXK_F32_INF),
                          encoder->nan_product, product);
}

/* The same addition, with 16 more bits, to which the noise is added as an integer. The high half
 * then has the exponent above 7 bits of steps, and closing that gap makes the code. */
MXK_INLINE vec encode_stochastic(const float_encoder *encoder, const vec products[4],
                                 const uint16_t *noise) {
    vec high[4], codes[2];
    UNROLLED
    for (int64_t i = 0; i < 4; i++) {
        const vec magnitude = min_i32(products[i] & splat32(MXK_F32_MAGNITUDE), encoder->max);
        const vecf fine =
            mul_add(binade_of(encoder, magnitude), encoder->fine_magic, as_floats(magnitude));
        high[i] = shr32(add32(as_bits(fine), load_u16_as_32(noise + i * VEC_LANES)), 16);
    }
    UNROLLED
    for (int i = 0; i < 4; i += 2) {
        const vec words = pack_i32(high[i], high[i + 1]);
        codes[i / 2] = sub16(sub16(words, encoder->first), mul16(shr16(words, 7), encoder->gap));
    }
    return add_signs(encoder, codes, products);
}

/* VEC_BYTES products of any value, under any other rounding. */
MXK_INLINE vec encode_any(const float_encoder *encoder, const vec raw[4]) {
    const vec unsign = splat32(MXK_F32_MAGNITUDE);
    vec products[4], sums[4];
    UNROLLED
    for (int i = 0; i < 4; i++) products[i] = without_nan(encoder, raw[i]);
    if (!encoder->floor) return encode_nearest(encoder, products);

    UNROLLED
    for (int i = 0; i < 4; i++) {
        vec magnitude = min_i32(products[i] & unsign, encoder->max);
        magnitude = if_greater_i32(magnitude, encoder->underflow_to, magnitude, splat32(0));
        const vecf binade = binade_of(encoder, magnitude);
        const vecf sum = mul_add(binade, encoder->magic, as_floats(magnitude));
        const vec nearest = as_bits(mul_sub_from(binade, encoder->magic, sum));
        /* Where nearest went the wrong way, take one step back: -1 if positive, +1 if negative. */
        const vec negative = sar32(products[i], 31);
        const vec overshot = sar32(sub32(magnitude ^ negative, nearest ^ negative), 31);
        sums[i] = sub32(as_bits(sum), overshot & (negative | splat32(1)));
    }
    return finish_codes(encoder, sums, products);
}

#endif
