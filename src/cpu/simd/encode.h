/* The loop that scales elements and stores their codes, over the best encoder that applies. */
#ifndef MXKIT_CPU_SIMD_ENCODE_H
#define MXKIT_CPU_SIMD_ENCODE_H

#include "cpu/simd/float_encoder.h"
#include "cpu/simd/values.h"
#ifdef VEC_HAS_BYTE_TABLES
#include "cpu/simd/byte_encoder.h"
#endif

/* Blocks are "tame" if no product is NaN or above this, which is below every format's last level. */
#define TAME_PRODUCT 0x1p24F

/* Stores VEC_BYTES codes as elements `index` on. */
MXK_INLINE void store_codes(uint8_t *array, int64_t index, vec codes, bool nibbles, bool stream) {
    if (nibbles)
        put_bytes(array + (index >> 1), narrow_16(dot_u8(codes, splat16(0x1001))), VEC_BYTES / 2, stream);
    else
        put_bytes(array + index, codes, VEC_BYTES, stream);
}

/* `count` elements, a multiple of VEC_BYTES. */
typedef struct encode_run {
    const uint8_t *values;
    const float *multipliers;
    uint8_t *codes;
    int64_t count;
    int64_t ahead; /* bytes from a value to the one to prefetch */
    bool stream;
} encode_run;

typedef enum encoder_kind { ENCODE_ANY, ENCODE_NEAREST, ENCODE_BY_TABLE } encoder_kind;

MXK_INLINE void encode_with(mxk_dtype dtype, int cell_shift, encoder_kind kind,
                            const mxk_mx_codec *codec, encode_run run) {
    const int size = mxk_float_bytes(dtype);
    const bool nibbles = codec->element.bits == 4;
    const float_encoder floats = make_float_encoder(codec);
#ifdef VEC_HAS_BYTE_TABLES
    byte_encoder bytes;
    if (kind == ENCODE_BY_TABLE) bytes = make_byte_encoder(codec);
#endif
    for (int64_t at = 0; at < run.count; at += VEC_BYTES) {
        UNROLLED for (int line = 0; line < VEC_BYTES * size; line += CACHE_LINE) {
            if (cell_shift == CELL_SHIFT_COLUMNS)
                prefetch_l2(run.values, at * size + line + run.ahead);
            else
                prefetch_l1(run.values, at * size + line + run.ahead);
        }
        vec products[4], codes;
        UNROLLED for (int i = 0; i < 4; i++) {
            const int offset = i * VEC_LANES;
            products[i] = as_bits(load_values(dtype, run.values, at + offset) *
                                  load_multipliers(run.multipliers, cell_shift, at, offset));
        }
        switch (kind) {
#ifdef VEC_HAS_BYTE_TABLES
        case ENCODE_BY_TABLE: codes = encode_by_table(&bytes, products); break;
#endif
        case ENCODE_NEAREST: codes = encode_nearest(&floats, products); break;
        default: codes = encode_any(&floats, products); break;
        }
        store_codes(run.codes, at, codes, nibbles, run.stream);
    }
}

MXK_INLINE void encode(mxk_dtype dtype, int cell_shift, const mxk_mx_codec *codec, encode_run run,
                       bool tame) {
    if (!tame || codec->rounding == MXK_ROUNDING_FLOOR)
        encode_with(dtype, cell_shift, ENCODE_ANY, codec, run);
#ifdef VEC_HAS_BYTE_TABLES
    else if (mxk_has_byte_tables(codec))
        encode_with(dtype, cell_shift, ENCODE_BY_TABLE, codec, run);
#endif
    else
        encode_with(dtype, cell_shift, ENCODE_NEAREST, codec, run);
}

#endif
