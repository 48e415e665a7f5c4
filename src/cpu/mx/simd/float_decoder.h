/* Decodes in f32 lanes, for every codec.
 *
 * A float code, with its sign at the top and its mantissa under f16's, is an f16 that is too small
 * by a fixed power of two, subnormals included. So the hardware's f16 conversion decodes it.
 * FP4 has so few codes that it looks them up. */
#ifndef MXKIT_CPU_MX_SIMD_FLOAT_DECODER_H
#define MXKIT_CPU_MX_SIMD_FLOAT_DECODER_H

#include "cpu/mx/simd/decode_run.h"
#include "cpu/mx/simd/scales.h"
#include "cpu/vec/values.h"

enum { STEP = 2 * VEC_LANES };

/* What the values of the codes are multiplied by after decode_step. */
static inline float decode_unit(const mxk_element *element) {
    if (element->bits == 4) return 1;
    return element->is_integer ? 1.0F / 64 : mxk_pow2(15 - element->bias);
}

/* The fast path takes scales if the unit can be folded into them, and no result is then NaN, or too
 * large, or needs rounding that the scale alone did not. Works in whole vectors. */
static inline bool decode_scales(const mxk_mx_codec *shared, const uint8_t *scales, int64_t count,
                                 float *values, float *folded) {
    const mxk_mx_codec codec = *shared;
    const vecf unit = splatf(decode_unit(&codec.element));
    /* Only bf16 would skip the rounding of a subnormal. The least power of two folds exactly. */
    const bool takes_tiny = codec.dtype != MXK_BF16 && !mxk_scales_are_e4m3(&codec);
    const vec least = splat_bits(takes_tiny ? 0 : 0x1p-100F);
    const vec most = splat_bits(mxk_clamp(mxk_largest_safe_scale(&codec), 0, 0x1p100F));
    vec wild = splat32(0);
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        const vecf value = scale_values(&codec, load_u8_as_32(scales + i));
        const vec magnitude = as_bits(value) & splat32(MXK_F32_MAGNITUDE);
        vec_store(values + i, as_bits(value));
        vec_store(folded + i, as_bits(value * unit));
        wild |= sub32(magnitude, least) | sub32(most, magnitude);
    }
    return !any_bit(sar32(wild, 31));
}

/* E2M1, then E1M2. */
static const float nibble_values[2][16] = {
    {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6},
    {0, 0.25F, 0.5F, 0.75F, 1, 1.25F, 1.5F, 1.75F, -0.0F, -0.25F, -0.5F, -0.75F, -1, -1.25F, -1.5F,
     -1.75F},
};

typedef enum code_kind { BYTE_CODES, NIBBLE_CODES, INTEGER_CODES } code_kind;

typedef struct decoder {
    int to_top, to_f16; /* shifts: the sign to bit 15, then the exponent down to f16's */
    vec fields;         /* the sign, exponent and mantissa of that f16 */
    vecf nibbles;       /* the value of each FP4 code */
} decoder;

/* STEP codes from `index` on. `largest` gathers their f16 magnitudes, shifted left by one. */
MXK_INLINE void decode_step(code_kind kind, const decoder *format, const uint8_t *codes,
                            int64_t index, vecf values[2], vec *largest) {
    if (kind == INTEGER_CODES) {
        values[0] = i32_to_floats(load_i8_as_32(codes + index));
        values[1] = i32_to_floats(load_i8_as_32(codes + index + VEC_LANES));
        return;
    }
    if (kind == NIBBLE_CODES) {
        values[0] = decode_nibbles(format->nibbles, codes + (index >> 1));
        values[1] = decode_nibbles(format->nibbles, codes + (index >> 1) + VEC_LANES / 2);
        return;
    }
    const vec at_top = shl16(load_u8_as_16(codes + index), format->to_top);
    const vec halves = sar16(at_top, format->to_f16) & format->fields;
    *largest = max_u16(*largest, add16(halves, halves));
    values[0] = f16_to_floats(halves, 0);
    values[1] = f16_to_floats(halves, 1);
}

typedef enum care {
    EXACT,   /* powers of two, on the fast path */
    ROUNDED, /* other scales on the fast path */
    CAREFUL, /* any scales and codes */
} care;

/* Holds magnitudes to `limit`, and makes each NaN ours. */
MXK_INLINE vecf saturate(vecf values, vec limit) {
    const vec bits = as_bits(values), magnitude = bits & splat32(MXK_F32_MAGNITUDE);
    const vec held = (bits ^ magnitude) | min_i32(magnitude, limit);
    return as_floats(if_greater_i32(magnitude, splat32(MXK_F32_INF), splat32(MXK_F32_NAN), held));
}

/* As mxk_dequantize_element. `scales` are those of scale_values. */
MXK_INLINE vecf apply_scales(mxk_dtype dtype, vec elements, vecf scales) {
    const vec finite = splat_bits(FLT_MAX);
    const vec limit = if_greater_i32(elements & splat32(MXK_F32_MAGNITUDE), finite,
                                     splat32(MXK_F32_INF), splat_bits(mxk_largest_finite(dtype)));
    return saturate(as_floats(elements) * saturate(scales, finite), limit);
}

/* Returns false if a code was NaN or Inf, which only CAREFUL gets right. */
MXK_INLINE bool decode_with(mxk_dtype dtype, int cell_shift, code_kind kind, care how,
                            const mxk_element *element, decode_run run) {
    const int below = 10 - element->mantissa_bits; /* f16's mantissa bits that the format lacks */
    const decoder format = {16 - element->bits, 16 - element->bits - below,
                            splat16(0x8000 | ((1 << (element->bits - 1)) - 1) << below),
                            vecf_load(nibble_values[element->dtype == MXK_E1M2])};
    const store_mode mode = store_mode_for(run.values, VEC_BYTES, run.stream);
    const vecf unit = splatf(decode_unit(element));
    const vec unsign = splat32(MXK_F32_MAGNITUDE), nan = splat32(MXK_F32_NAN);
    const vec last_number =
        splat_bits(element->has_inf || element->is_integer ? INFINITY : element->max);

    vec largest = splat16(0);
    for (int64_t at = 0; at < run.count; at += STEP) {
        prefetch(run.codes, (kind == NIBBLE_CODES ? at >> 1 : at) + run.ahead, 1);
        vecf values[2];
        decode_step(kind, &format, run.codes, at, values, &largest);
        UNROLLED
        for (int i = 0; i < 2; i++) {
            if (how != CAREFUL) {
                values[i] *= load_multipliers(run.folded, cell_shift, at, i * VEC_LANES);
                continue;
            }
            const vec bits = as_bits(values[i] * unit);
            values[i] = apply_scales(dtype, if_greater_i32(bits & unsign, last_number, nan, bits),
                                     load_multipliers(run.scales, cell_shift, at, i * VEC_LANES));
        }
        store_values(dtype, run.values, at, values[0], values[1], how == EXACT, mode);
    }
    const vec top = splat16(element->top << below << 1);
    return kind != BYTE_CODES || !any_bit(max_u16(largest, top) ^ top);
}

MXK_INLINE void decode_kind(mxk_dtype dtype, int cell_shift, code_kind kind,
                            const mxk_mx_codec *codec, decode_run run) {
    const mxk_element *element = &codec->element;
    bool done = false;
    if (run.fast_path_ok && dtype == MXK_BF16 && kind == NIBBLE_CODES && mxk_scales_are_e4m3(codec))
        done = decode_with(dtype, cell_shift, kind, ROUNDED, element, run);
    else if (run.fast_path_ok)
        done = decode_with(dtype, cell_shift, kind, EXACT, element, run);
    if (!done) decode_with(dtype, cell_shift, kind, CAREFUL, element, run);
}

MXK_INLINE void decode(mxk_dtype dtype, int cell_shift, const mxk_mx_codec *codec, decode_run run) {
    if (codec->element.is_integer)
        decode_kind(dtype, cell_shift, INTEGER_CODES, codec, run);
    else if (codec->element.bits == 4)
        decode_kind(dtype, cell_shift, NIBBLE_CODES, codec, run);
    else
        decode_kind(dtype, cell_shift, BYTE_CODES, codec, run);
}

#endif
