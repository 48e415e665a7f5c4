/* Encodes bf16 in byte lanes, four times as many to a vector as in f32, by cpu/mx/byte_tables.h.
 * Two vectors of bf16 are interleaved into one of bytes, because that takes no shuffle across
 * lanes. */
#ifndef MXKIT_CPU_MX_SIMD_BYTE_ENCODER_H
#define MXKIT_CPU_MX_SIMD_BYTE_ENCODER_H

#include "cpu/mx/byte_tables.h"
#include "cpu/vec/vec.h"

#ifdef VEC_HAS_BYTE_TABLES

typedef struct byte_encoder {
    int bits;
    vec mantissa_class[2], row_code[2], level_row, level_code;
} byte_encoder;

MXK_INLINE byte_encoder make_byte_encoder(const mxk_mx_codec *codec,
                                          const mxk_byte_tables *tables) {
    return (byte_encoder){
        codec->element.bits,
        {vec_load(tables->mantissa_class), vec_load(tables->mantissa_class + 64)},
        {vec_load(tables->row_code), vec_load(tables->row_code + 64)},
        vec_load(tables->level_row),
        vec_load(tables->level_code),
    };
}

/* Magnitude codes that end at bit 6, for levels below MXK_LEVELS. Bit 7 of a mantissa is junk. */
MXK_INLINE vec encode_magnitudes(const byte_encoder *encoder, bool nibbles, vec levels,
                                 vec mantissas) {
    const vec entry =
        add8(lookup64(encoder->level_row, levels), lookup128(encoder->mantissa_class, mantissas));
    if (nibbles) return lookup64(encoder->row_code[0], entry);
    return add8(lookup64(encoder->level_code, levels), lookup128(encoder->row_code, entry));
}

#else

typedef struct byte_encoder {
    int bits, mantissa_bits;
    vec first_code, thresholds[MXK_THRESHOLDS];
    /* For normal values. */
    vec last_bit, half;   /* of the mantissa: the last bit kept, and what rounds a tie down */
    vec subnormal_levels; /* their number */
    vec code_bias, top;
} byte_encoder;

MXK_INLINE byte_encoder make_byte_encoder(const mxk_mx_codec *codec,
                                          const mxk_byte_tables *tables) {
    const int m = codec->element.mantissa_bits;
    byte_encoder encoder = {
        .bits = codec->element.bits,
        .mantissa_bits = m,
        .first_code = load_repeated16(tables->first_code),
        .last_bit = splat8(codec->rounding == MXK_ROUNDING_RINT ? 0x80 >> m : 0),
        .half = splat8((0x40 >> m) - (codec->rounding == MXK_ROUNDING_RINT)),
        .subnormal_levels = splat8(m + 1),
        .code_bias = splat8((m + 1) << m),
        .top = splat8(codec->element.top),
    };
    UNROLLED
    for (int i = 0; i < MXK_THRESHOLDS; i++)
        encoder.thresholds[i] = load_repeated16(tables->thresholds[i]);
    return encoder;
}

MXK_INLINE vec count_thresholds(const byte_encoder *encoder, int count, vec levels, vec mantissas) {
    vec codes = lookup16(encoder->first_code, levels);
    UNROLLED
    for (int i = 0; i < count; i++)
        codes = count_greater_i8(codes, mantissas, lookup16(encoder->thresholds[i], levels));
    return codes;
}

/* As above, for levels no more than a few beyond the format's top. */
MXK_INLINE vec encode_magnitudes(const byte_encoder *encoder, bool nibbles, vec levels,
                                 vec junk_and_mantissas) {
    const vec mantissas = junk_and_mantissas & splat8(0x7F);
    const int m = encoder->mantissa_bits;
    if (nibbles)
        return shl16(m == 1 ? count_thresholds(encoder, 2, levels, mantissas)
                            : count_thresholds(encoder, MXK_THRESHOLDS, levels, mantissas),
                     4);

    if (encoder->bits == 6 && m == 2) /* E3M2 has few enough levels, and codes in each */
        return shl16(count_thresholds(encoder, MXK_THRESHOLDS, levels, mantissas), 2);

    /* Right for normal values and for level 0. The shifts take no set bit across a byte. */
    const vec odd = min_u8(mantissas & encoder->last_bit, splat8(1));
    const vec rounded =
        shr16(add8(add8(mantissas, encoder->half), odd), 7 - m) & splat8(0xFF >> (7 - m));
    vec codes =
        min_u8(sub_sat_u8(add8(shl16(levels, m), rounded), encoder->code_bias), encoder->top);

    /* In FP8, subnormals are rare. */
    const vec not_normal = sub8(sub8(levels, splat8(1)), encoder->subnormal_levels);
    if (encoder->bits == 6 || any_negative_i8(not_normal & sub8(splat8(0), levels)))
        codes = if_negative_i8(not_normal,
                               count_thresholds(encoder, MXK_THRESHOLDS, levels, mantissas), codes);
    return encoder->bits == 6 ? shl16(codes, 2) : codes;
}

#endif

/* The interleaved codes of a and b, each at the top of its byte, given their interleaved levels. */
MXK_INLINE vec encode_interleaved(const byte_encoder *encoder, bool nibbles, vec a, vec b,
                                  vec levels) {
    return encode_magnitudes(encoder, nibbles, levels, interleave_low(a, b)) |
           (interleave_high(a, b) & splat8(0x80));
}

/* Stores those as elements `index` on. */
MXK_INLINE void store_interleaved(const byte_encoder *encoder, bool nibbles, uint8_t *array,
                                  int64_t index, vec codes, store_mode mode) {
    if (nibbles) {
        put_bytes(array + (index >> 1), deinterleave_upper(codes | shl32(codes, 12)), VEC_BYTES / 2,
                  mode);
        return;
    }
    if (MXK_UNLIKELY(encoder->bits == 6)) codes = shr16(codes, 2);
    put_bytes(array + index, deinterleave(codes), VEC_BYTES, mode);
}

#endif
