/* The errors of candidate scales, with a block in each lane. */
#include "cpu/simd/scales.h"
#include "cpu/simd/tier.h"
#include "cpu/simd/values.h"

/* mxk_multiplier_for. */
MXK_INLINE vecf multipliers_for(const mxk_mx_codec *codec, vec scales) {
    if (mxk_scales_are_e4m3(codec)) return splatf(codec->inverse_global) / e4m3_values(scales);
    const vec largest = splat32(MXK_E8M0_NAN - 1);
    return as_floats(if_greater_i32(scales, largest, splat32(MXK_F32_NAN),
                                    powers_of_two(sub32(largest, scales))));
}

static void invert_scales(const mxk_mx_codec *codec, const uint8_t *scales, int64_t count,
                          float *multipliers) {
    for (int64_t i = 0; i < count; i += VEC_LANES)
        vec_store(multipliers + i, as_bits(multipliers_for(codec, load_u8_as_32(scales + i))));
}

/* Four vectors of columns go together, since each sum waits for the one before. */
MXK_INLINE void add_errors_of(mxk_dtype dtype, const mxk_mx_codec *codec, const mxk_rect rect,
                              const uint8_t *scales, int step, float *errors) {
    enum { VECTORS = 4 };
    const bool e4m3 = mxk_scales_are_e4m3(codec);
    const vec max = splat_bits(codec->element.max);
    const vec least_normal = splat_bits(mxk_pow2(1 - codec->element.bias));
    const vecf magic = splatf(mxk_pow2(23 - codec->element.mantissa_bits));
    for (int64_t at = 0; at < rect.width; at += (int64_t)VECTORS * VEC_LANES) {
        vecf multipliers[VECTORS], weights[VECTORS], sums[VECTORS];
        UNROLLED
        for (int64_t i = 0; i < VECTORS; i++) {
            const vec first = load_u8_as_32(scales + at + i * VEC_LANES);
            const vec tried = min_i32(max_i32(add32(first, splat32((uint32_t)step)), splat32(e4m3)),
                                      splat32(mxk_last_candidate(codec)));
            multipliers[i] = multipliers_for(codec, tried);
            weights[i] = e4m3 ? e4m3_values(tried)
                              : as_floats(shl32(add32(sub32(tried, first), splat32(127)), 23));
            sums[i] = vecf_load(errors + at + i * VEC_LANES);
        }
        for (int64_t line = 0; line < rect.lines; line++) {
            UNROLLED
            for (int64_t i = 0; i < VECTORS; i++) {
                const vecf values =
                    load_values(dtype, rect.source + line * rect.source_pitch, at + i * VEC_LANES);
                const vec exact = as_bits(values * multipliers[i]) & splat32(MXK_F32_MAGNITUDE);
                const vec bounded = min_i32(exact, max);
                const vecf binade =
                    as_floats(max_i32(bounded & splat32(MXK_F32_INF), least_normal));
                const vecf nearest =
                    mul_sub_from(binade, magic, mul_add(binade, magic, as_floats(bounded)));
                const vecf error = (as_floats(exact) - nearest) * weights[i];
                sums[i] = mul_add(error, error, sums[i]);
            }
        }
        UNROLLED
        for (int64_t i = 0; i < VECTORS; i++)
            vec_store(errors + at + i * VEC_LANES, as_bits(sums[i]));
    }
}

static void add_errors(const mxk_mx_codec *codec, const mxk_rect *rect, const uint8_t *scales,
                       int step, float *errors) {
    WITH_DTYPE(codec->dtype, add_errors_of, codec, *rect, scales, step, errors);
}

void TIER(mxk_install_search)(mxk_microkernels *table) {
    table->add_errors = add_errors;
    table->invert_scales = invert_scales;
}
