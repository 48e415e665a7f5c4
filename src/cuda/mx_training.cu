/* The usual formats along the last axis, with the options for training: a fake result, the Hadamard
 * transform and stochastic rounding. Each reads and writes memory once. */
#include "cuda/mx_quantize.cuh"

namespace {

/* Under PREPARES, a run may be turned or get noise, which takes more registers. */
template <bool PREPARES> constexpr int RUNS = PREPARES ? 2 : 4;

/* The pack starts at that pair of the key's elements. Noise cannot move the product of a multiplier
 * that is not finite. */
DEVICE uint2 encode_with_noise(const mx_blocks &mx, const mxk_element &element,
                               const floats &values, float multiplier, mxk_noise_key key,
                               int pair) {
    floats products;
    EACH_ELEMENT (i) products.at[i] = values.at[i] * multiplier;
    if (MXK_UNLIKELY(!(multiplier <= FLT_MAX))) return encode_any_products(mx, products);
    return join_codes(element.bits, [&](int i) {
        uint32_t hash = key.counter + uint32_t(pair + i / 2);
        MXK_HASH_COUNTER(hash, key.mask);
        return mxk_encode_stochastic(&element, products.at[i], uint16_t(hash >> i % 2 * 16));
    });
}

/* For codes that are finite. In the low bits of an f32's exponent and the top of its fraction, a
 * code is its value under another bias, subnormals included. */
template <mxk_dtype T> DEVICE pack<T> decode_pack(mxk_mx_codec codec, uint2 codes, float factor) {
    const int bits = codec.element.bits, fraction = codec.element.mantissa_bits;
    const uint32_t kept = MXK_F32_SIGN | ((1U << (bits - 1)) - 1) << (23 - fraction);
    floats elements, products;
    EACH_ELEMENT (i) {
        const uint32_t word = bits == 4 || i < 4 ? codes.x : codes.y;
        const auto at_top = int32_t(word << (32 - bits - i * bits % 32));
        elements.at[i] = mxk_f32_from_bits(uint32_t(at_top >> (9 - bits + fraction)) & kept) *
                         mxk_pow2(127 - codec.element.bias);
        products.at[i] = elements.at[i] * factor;
    }
    codec.dtype = T;
    if (MXK_UNLIKELY(!(factor <= mxk_largest_safe_scale(&codec))))
        return saturated_products<T>(elements, splat(factor));
    return narrow_roughly<T>(products);
}

template <mxk_dtype T, format F, bool FAKES, bool PREPARES>
DEVICE void quantize_run(const quantize_arguments &a, const mxk_mx_codec &codec, int64_t element,
                         const pack<T> (&packs)[RUN_PACKS], bool past_the_end) {
    run values{{widen(packs[0]), widen(packs[1])}};
    int32_t peak = 0;
    if (PREPARES && a.hadamard) {
        turn(values, a.hadamard_signs);
        UNROLLED
        for (int i = 0; i < RUN; i++) peak = higher(peak, peak_of(values[i]));
    } else {
        peak = peak_of(packs);
    }
    peak = across_lanes(~0U, BLOCK_OF<F> / RUN, peak, higher);
    if (past_the_end) return;

    const chosen_scale own = choose_scale(a.mx, codec, peak);
    uint2 codes[RUN_PACKS];
    if (PREPARES && codec.rounding == MXK_ROUNDING_STOCHASTIC) {
        const mxk_noise_key key = mxk_noise_key_at(a.seed, element);
        UNROLLED
        for (int i = 0; i < RUN_PACKS; i++)
            codes[i] = encode_with_noise(a.mx, codec.element, values.halves[i], own.multiplier, key,
                                         i * PACK / 2);
    } else {
        UNROLLED
        for (int i = 0; i < RUN_PACKS; i++)
            codes[i] = encode_pack(a.mx, codec, values.halves[i], splat(own.multiplier));
    }
    if constexpr (FAKES) {
        const float factor = mxk_scale_value(&codec, own.scale);
        UNROLLED
        for (int i = 0, at = 0; i < RUN_PACKS; i++, at += PACK)
            store_pack(a.mx.codes, element + at, decode_pack<T>(codec, codes[i], factor));
    } else {
        store_codes(a.mx, codec.element.bits, element, codes);
        if (element % BLOCK_OF<F> == 0) store_scale(a.mx, BLOCK_OF<F>, element, own.scale);
    }
}

template <mxk_dtype T, format F, bool FAKES, bool PREPARES>
__global__ void quantize_for_training(ARGUMENTS(quantize_arguments) a) {
    const held_runs<T, RUNS<PREPARES>> held(a);
    const mxk_mx_codec codec = codec_for<F>(a.mx);
    UNROLLED
    for (int i = 0, step = 0; i < RUNS<PREPARES>; i++, step += RUN_STEP)
        quantize_run<T, F, FAKES, PREPARES>(a, codec, held.first + step, held.at[i],
                                            step >= held.left);
}

template <mxk_dtype T, format F>
mxk_status launch_as(const mxk_context *context, const quantize_arguments &a) {
    const int64_t runs = a.count / RUN;
    if (!a.hadamard && a.mx.codec.rounding != MXK_ROUNDING_STOCHASTIC)
        return launch(context, quantize_for_training<T, F, true, false>,
                      threads_for(runs, RUNS<false>), a);
    return launch(context,
                  a.mx.scales ? quantize_for_training<T, F, false, true>
                              : quantize_for_training<T, F, true, true>,
                  threads_for(runs, RUNS<true>), a);
}

} // namespace

bool suits_training_kernels(const mxk_mx_job &job, const quantize_arguments &a) {
    mx_blocks but_for_noise = a.mx;
    if (job.codec.rounding == MXK_ROUNDING_STOCHASTIC)
        but_for_noise.codec.rounding = MXK_ROUNDING_RINT;
    return !job.square_tiles && format_of(job.codec) != format::other && is_plain(a.x) &&
           quantizes_packs(but_for_noise, RUN_PACKS, WARP) &&
           (job.scales || is_aligned(a.mx.codes, sizeof(uint4)));
}

mxk_status launch_for_training(const mxk_context *context, const mxk_mx_job &job,
                               const quantize_arguments &a) {
    return with_float(job.source->dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_usual_format(job.codec,
                                 [&](auto own) { return launch_as<T, own()>(context, a); });
    });
}
