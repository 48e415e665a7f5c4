/* Encodes in byte lanes, four times as many to a vector as in f32, through cpu/byte_tables.h. */
#ifndef MXKIT_CPU_SIMD_BYTE_ENCODER_H
#define MXKIT_CPU_SIMD_BYTE_ENCODER_H

#include "cpu/byte_tables.h"
#include "cpu/simd/vec.h"

typedef struct byte_encoder {
    vec mantissa_class[2], row_code[2], level_row, level_code;
    vec sign_bit;
    vec unit_base; /* the exponent field of level 0, for values that are already scaled */
} byte_encoder;

MXK_INLINE byte_encoder make_byte_encoder(const mxk_mx_codec *codec) {
    const mxk_byte_tables *tables = mxk_byte_tables_for(codec);
    return (byte_encoder){
        {vec_load(tables->mantissa_class), vec_load(tables->mantissa_class + 64)},
        {vec_load(tables->row_code), vec_load(tables->row_code + 64)},
        vec_load(tables->level_row),
        vec_load(tables->level_code),
        splat8(1 << (codec->element.bits - 1)),
        splat8(127 - mxk_level_depth(&codec->element)),
    };
}

/* VEC_BYTES values, taken apart as far as they can be without knowing their scales. */
typedef struct byte_fields {
    vec exponent;
    vec sign_and_class;
} byte_fields;

/* a and b hold bf16. */
MXK_INLINE byte_fields split_fields(const byte_encoder *encoder, vec a, vec b) {
    const vec classes = lookup128(encoder->mantissa_class, byte_plane(a, b, 0));
    return (byte_fields){byte_plane(add16(a, a), add16(b, b), 1),
                         (byte_plane(a, b, 1) & splat8(0x80)) | classes};
}

/* `base` is the exponent field of level 0. No level may reach MXK_LEVELS. */
MXK_INLINE vec encode_fields(const byte_encoder *encoder, byte_fields fields, vec base) {
    const vec level = sub_sat_u8(fields.exponent, base);
    const vec entry = add8(lookup64(encoder->level_row, level), fields.sign_and_class);
    const vec code = add8(lookup64(encoder->level_code, level), lookup128(encoder->row_code, entry));
    return if_negative_i8(fields.sign_and_class, add8(code, encoder->sign_bit), code);
}

/* a, then b, cut to bf16, with the last bit set if that lost anything. */
MXK_INLINE vec sticky_bf16(vec a, vec b) {
    return high_halves(a, b) | min_u16(low_halves(a, b), splat16(1));
}

MXK_INLINE vec encode_by_table(const byte_encoder *encoder, const vec products[4]) {
    const vec a = sticky_bf16(products[0], products[1]), b = sticky_bf16(products[2], products[3]);
    return encode_fields(encoder, split_fields(encoder, a, b), encoder->unit_base);
}

#endif
