/* The loop that scales elements in f32 and stores their codes, by the best encoder that applies. */
#ifndef MXKIT_CPU_SIMD_ENCODE_H
#define MXKIT_CPU_SIMD_ENCODE_H

#include "cpu/simd/byte_encoder.h"
#include "cpu/simd/float_encoder.h"
#include "cpu/simd/values.h"

/* Blocks are "tame" if no product is NaN or above this, which is below every format's last level. */
#define TAME_PRODUCT 0x1p24F

/* `count` elements, a multiple of VEC_BYTES. */
typedef struct encode_run {
    const uint8_t *values;
    const float *multipliers;
    uint8_t *codes;
    int64_t count;
    int64_t ahead; /* bytes from a value to the one to prefetch */
    bool stream;
} encode_run;

MXK_INLINE void load_products(mxk_dtype dtype, int cell_shift, const encode_run *run, int64_t at,
                              vec products[4]) {
    const int size = mxk_float_bytes(dtype);
    prefetch(run->values, at * size + run->ahead, VEC_BYTES * size);
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const int offset = i * VEC_LANES;
        products[i] = as_bits(load_values(dtype, run->values, at + offset) *
                              load_multipliers(run->multipliers, cell_shift, at, offset));
    }
}

MXK_INLINE void encode_in_floats(mxk_dtype dtype, int cell_shift, bool nearest,
                                 const mxk_mx_codec *codec, encode_run run) {
    const bool nibbles = codec->element.bits == 4;
    const float_encoder encoder = make_float_encoder(codec);
    const store_mode mode = store_mode_for(run.codes, VEC_BYTES >> nibbles, run.stream);
    for (int64_t at = 0; at < run.count; at += VEC_BYTES) {
        vec products[4];
        load_products(dtype, cell_shift, &run, at, products);
        const vec codes = nearest ? encode_nearest(&encoder, products) : encode_any(&encoder, products);
        if (nibbles)
            put_bytes(run.codes + (at >> 1), narrow_16(dot_u8(codes, splat16(0x1001))), VEC_BYTES / 2, mode);
        else
            put_bytes(run.codes + at, codes, VEC_BYTES, mode);
    }
}

/* a, then b, cut to bf16, with the last bit set if that lost anything. */
MXK_INLINE vec sticky_bf16(vec a, vec b) {
    return high_halves(a, b) | min_u16(low_halves(a, b), splat16(1));
}

MXK_INLINE void encode_in_bytes(mxk_dtype dtype, int cell_shift, bool nibbles, const mxk_mx_codec *codec,
                                const mxk_byte_tables *tables, encode_run run) {
    const byte_encoder encoder = make_byte_encoder(codec, tables);
    const vec base = splat8(127 - mxk_level_depth(&codec->element));
    const store_mode mode = store_mode_for(run.codes, VEC_BYTES >> nibbles, run.stream);
    for (int64_t at = 0; at < run.count; at += VEC_BYTES) {
        vec products[4];
        load_products(dtype, cell_shift, &run, at, products);
        const vec a = sticky_bf16(products[0], products[1]), b = sticky_bf16(products[2], products[3]);
        const vec levels = sub_sat_u8(weave_exponents(a, b), base);
        store_woven(&encoder, nibbles, run.codes, at, encode_woven(&encoder, nibbles, a, b, levels), mode);
    }
}

/* `tables` are the codec's, if it has any. From f32, they pay only with the long look-ups. */
MXK_INLINE void encode(mxk_dtype dtype, int cell_shift, const mxk_mx_codec *codec,
                       const mxk_byte_tables *tables, encode_run run, bool tame) {
#ifndef VEC_HAS_BYTE_TABLES
    tables = NULL;
#endif
    if (!tame || codec->rounding == MXK_ROUNDING_FLOOR)
        encode_in_floats(dtype, cell_shift, false, codec, run);
    else if (!tables)
        encode_in_floats(dtype, cell_shift, true, codec, run);
    else if (codec->element.bits == 4)
        encode_in_bytes(dtype, cell_shift, true, codec, tables, run);
    else
        encode_in_bytes(dtype, cell_shift, false, codec, tables, run);
}

#endif
