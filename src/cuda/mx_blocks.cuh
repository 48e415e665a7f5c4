/* The codes and scales of an MX job, and how values become them. The norms share this. */
#ifndef MXKIT_CUDA_MX_BLOCKS_CUH
#define MXKIT_CUDA_MX_BLOCKS_CUH

#include <cuda_fp8.h>
#if __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000 /* Blackwell, where the target is such as sm_100f */
#define CONVERTS_TO_FP4
#include <cuda_fp4.h>
#endif

#include "cuda/packs.cuh"

/* Both of E8M0's formulas as one, for a scale that is not near an end of its range. */
struct e8m0_formula {
    float low, ratio;
    uint32_t carry; /* less the exponent of the largest element, in its place */
};

struct mx_blocks {
    mxk_mx_codec codec;
    e8m0_formula e8m0;
    mxk_scale_grid grid;
    uint8_t *codes, *scales; /* the second is NULL to fake it */
    const float *global;     /* on the device, or NULL if the codec has it */
    int64_t length;          /* of the axis */
    bool has_dense_scales;   /* blocks are whole and run along lines, and block n has scale n */
};

mx_blocks blocks_of(const mxk_mx_job &job, const mxk_tensor *codes);
mxk_status check_globals(const mxk_mx_job &job);

/* Checks a global scale that is given, and copies it to global_scale_out. */
mxk_status hand_on_global_scale(const mxk_context *context, const mxk_mx_job &job);
mxk_status zero_scale_padding(const mxk_context *context, const mxk_mx_job &job);
/* Both of those. */
mxk_status begin_quantising(const mxk_context *context, const mxk_mx_job &job);

/* It gives codes, of x as it is, and each block has its own scale. */
inline bool is_ordinary(const mxk_mx_job &job) {
    return job.scales && !job.hadamard && !job.square_tiles;
}

/* Whether encode_pack can serve, for `count` packs at a time: a scale follows from the peak alone,
 * elements are multiplied and rounded to nearest, and the codes are aligned. */
bool encodes_packs(const mx_blocks &mx, int count);

/* Whether quantize_packs can: besides, blocks run along lines, and fill groups of `lanes` or fewer.
 */
bool quantizes_packs(const mx_blocks &mx, int count, int lanes);

/* The host could not read this global scale without waiting, so a bad one makes every block NaN. */
DEVICE mxk_mx_codec codec_of(const mx_blocks &mx) {
    mxk_mx_codec codec = mx.codec;
    if (!mx.global) return codec;
    const bool is_valid = mxk_is_global_scale(*mx.global);
    codec.global = is_valid ? *mx.global : NAN;
    codec.inverse_global = 1 / codec.global;
    if (!is_valid) codec.nan_from = 0;
    return codec;
}

/* The usual formats get kernels in which most of the codec is constant. */
enum class format { mxfp8, mxfp4, nvfp4, other };

format format_of(const mxk_mx_codec &codec);

template <class Body> mxk_status with_format(const mxk_mx_codec &codec, Body body) {
    return with<format::mxfp8, format::mxfp4, format::nvfp4, format::other>(format_of(codec), body);
}

template <class Body> mxk_status with_usual_format(const mxk_mx_codec &codec, Body body) {
    return with<format::mxfp8, format::mxfp4, format::nvfp4>(format_of(codec), body);
}

template <format F> constexpr int BLOCK_OF = F == format::nvfp4 ? 16 : 32;

/* For a codec that encodes_packs. */
template <format F> DEVICE mxk_mx_codec codec_for(const mx_blocks &mx) {
    mxk_mx_codec codec = F == format::nvfp4 ? codec_of(mx) : mx.codec;
    /* Either formula for E8M0 would do, since choose_scale reads mx.e8m0 for both. */
    codec.formula = F == format::nvfp4 ? MXK_FORMULA_NVFP4 : MXK_FORMULA_CARRY;
    if (F == format::other) return codec;
    codec.block_size = BLOCK_OF<F>;
    codec.element = F == format::mxfp8 ? mxk_element MXK_E4M3_ROW : mxk_element MXK_E2M1_ROW;
    return codec;
}

DEVICE bool converts_to_fp8() {
#ifdef __CUDA_ARCH__
    return __CUDA_ARCH__ >= 890; /* Ada. Before it, CUDA's functions go through doubles. */
#else
    return false;
#endif
}

struct chosen_scale {
    float multiplier;
    uint8_t scale;
};

COLD chosen_scale choose_any_scale(const mx_blocks &mx, int32_t peak) {
    const mxk_mx_codec codec = codec_of(mx);
    chosen_scale own;
    own.scale = mxk_choose_scale(&codec, peak, &own.multiplier);
    return own;
}

/* mxk_choose_scale, for a codec that encodes_packs, and in few instructions for an ordinary peak.
 */
DEVICE chosen_scale choose_scale(const mx_blocks &mx, const mxk_mx_codec &codec, int32_t peak) {
    const float magnitude = mxk_f32_from_bits(uint32_t(peak));
    if (!mxk_scales_are_e4m3(&codec)) {
        const float quotient = fmaxf(magnitude, mx.e8m0.low) * mx.e8m0.ratio;
        const uint32_t scale = (mxk_f32_bits(quotient) + mx.e8m0.carry) >> 23;
        if (MXK_UNLIKELY(uint32_t(peak - 1) >= mxk_f32_bits(0x1p126F) || scale < 2 || scale > 253))
            return choose_any_scale(mx, peak);
        return {mxk_f32_from_bits((254 - scale) << 23), uint8_t(scale)};
    }
    if (MXK_UNLIKELY(uint32_t(peak) >= codec.nan_from)) return choose_any_scale(mx, peak);
    const float ideal = fmaxf(magnitude / 6 / codec.global, 0x1p-6F);
    const uint8_t scale = converts_to_fp8()
                              ? __nv_cvt_float_to_fp8(ideal, __NV_SATFINITE, __NV_E4M3)
                              : mxk_encode_e4m3(ideal);
    const float value = mxk_f32_from_bits((scale + (120U << 3)) << 20); /* since it is normal */
    return {codec.inverse_global / value, scale};
}

/* The bytes of a pack's codes, from `code(i)`. Nibbles fill only `x`. */
template <class Code> DEVICE uint2 join_codes(int bits, Code code) {
    uint32_t halves[2] = {0, 0};
    const int step = bits == 4 ? 4 : 8;
    EACH_ELEMENT (i) halves[i / 4] += uint32_t(code(i)) << i % 4 * step;
    return bits == 4 ? uint2{halves[0] + (halves[1] << 16), 0} : uint2{halves[0], halves[1]};
}

DEVICE uint8_t byte_of(uint2 codes, int i) {
    return uint8_t((i < 4 ? codes.x : codes.y) >> i % 4 * 8);
}

DEVICE uint2 convert_to_fp8(const floats &products, __nv_fp8_interpretation_t format) {
    const auto pair = [&](int i) -> uint32_t {
        const float2 two{products.at[i], products.at[i + 1]};
        return __nv_cvt_float2_to_fp8x2(two, __NV_SATFINITE, format);
    };
    return {pair(0) | pair(2) << 16, pair(4) | pair(6) << 16};
}

/* An eighth of each multiplier must be exact. */
DEVICE uint32_t convert_to_e2m1(const floats &values, const floats &multipliers) {
    uint32_t codes = 0;
#ifdef CONVERTS_TO_FP4
    UNROLLED
    for (int i = 0; i < PACK; i += 2) {
        const float2 two{values.at[i] * multipliers.at[i],
                         values.at[i + 1] * multipliers.at[i + 1]};
        codes |= uint32_t(__nv_cvt_float2_to_fp4x2(two, __NV_E2M1, cudaRoundNearest)) << 4 * i;
    }
#else
    UNROLLED
    for (int i = PACK - 1; i >= 0; i--) { /* one instruction for the sign, and one for the rest */
        const float eighths = __saturatef(fabsf(values.at[i]) * (multipliers.at[i] * 0.125F));
        codes = __funnelshift_l(mxk_f32_bits(values.at[i]), codes, 1);
        codes = codes * 8 + mxk_nearest_e2m1(eighths);
    }
    codes -= 0x11111111U * MXK_E2M1_ZERO;
#endif
    return codes;
}

COLD uint2 encode_any_products(const mx_blocks &mx, floats products) {
    const mxk_element &element = mx.codec.element;
    return join_codes(element.bits, [&](int i) {
        return mxk_nearest(&element, isnan(products.at[i]) ? 0 : products.at[i]);
    });
}

/* mxk_quantize_element, for a codec that encodes_packs. A finite multiplier comes from a finite
 * block, so it makes no NaN. */
DEVICE uint2 encode_pack(const mx_blocks &mx, const mxk_mx_codec &codec, const floats &values,
                         const floats &multipliers) {
    const mxk_element &element = codec.element;
    floats products;
    bool is_usual = true;
    EACH_ELEMENT (i) {
        products.at[i] = values.at[i] * multipliers.at[i];
        is_usual &= multipliers.at[i] <= FLT_MAX;
        if (element.dtype == MXK_E2M1) is_usual &= multipliers.at[i] >= 8 * FLT_MIN;
    }
    if (MXK_UNLIKELY(!is_usual)) return encode_any_products(mx, products);
    if (converts_to_fp8() && element.dtype == MXK_E4M3) return convert_to_fp8(products, __NV_E4M3);
    if (converts_to_fp8() && element.dtype == MXK_E5M2) return convert_to_fp8(products, __NV_E5M2);
    if (element.dtype == MXK_E2M1) return {convert_to_e2m1(values, multipliers), 0};
    return join_codes(element.bits, [&](int i) { return mxk_nearest(&element, products.at[i]); });
}

/* Decodes elements under factors that are not safe. */
template <mxk_dtype T> COLD pack<T> saturated_products(floats elements, floats factors) {
    EACH_ELEMENT (i)
        elements.at[i] = mxk_saturate_product(T, elements.at[i], elements.at[i] * factors.at[i]);
    return narrow<T>(elements);
}

/* The codes of COUNT neighbouring packs, in one store. `element` counts in row-major order. */
template <int COUNT>
DEVICE void store_codes(const mx_blocks &mx, int bits, int64_t element,
                        const uint2 (&codes)[COUNT]) {
    uint8_t *to = mx.codes + (bits == 4 ? element >> 1 : element);
    const uint2 first = codes[0], last = codes[COUNT - 1];
    if (COUNT == 1 && bits == 4)
        *reinterpret_cast<uint32_t *>(to) = first.x;
    else if (COUNT == 1 || bits == 4)
        *reinterpret_cast<uint2 *>(to) = {first.x, COUNT == 1 ? first.y : last.x};
    else
        *reinterpret_cast<uint4 *>(to) = {first.x, first.y, last.x, last.y};
}

COLD int64_t offset_of_scale(const mxk_scale_grid &grid, int64_t number) {
    const int64_t line = number / grid.blocks;
    return mxk_scale_offset(&grid, line, number - line * grid.blocks, 0);
}

/* Of the block that has this element, and runs along a line. */
DEVICE void store_scale(const mx_blocks &mx, int block, int64_t element, uint8_t scale) {
    const int64_t number = element >> (__ffs(block) - 1);
    mx.scales[mx.has_dense_scales ? number : offset_of_scale(mx.grid, number)] = scale;
}

/* Neighbouring lanes hold a block, COUNT packs each. All the lanes of `mask` call this, and those
 * that are `past_the_end` store nothing. */
template <mxk_dtype T, int COUNT>
DEVICE void quantize_packs(const mx_blocks &mx, const mxk_mx_codec &codec, unsigned mask,
                           int64_t element, const pack<T> (&values)[COUNT],
                           bool past_the_end = false) {
    const int block = codec.block_size;
    const int32_t peak = across_lanes(mask, block / (COUNT * PACK), peak_of(values), higher);
    if (past_the_end) return;
    const chosen_scale chosen = choose_scale(mx, codec, peak);
    uint2 codes[COUNT];
    UNROLLED
    for (int i = 0; i < COUNT; i++)
        codes[i] = encode_pack(mx, codec, widen(values[i]), splat(chosen.multiplier));
    store_codes(mx, codec.element.bits, element, codes);
    if ((int(element) & (block - 1)) == 0) store_scale(mx, block, element, chosen.scale);
}

/* Likewise, but each of a lane's packs is in a block of its own, and starts at element_of(i). Each
 * lane picks the scale of one of the blocks that it shares, and hands its multiplier round. The
 * whole warp calls this. */
template <format F, mxk_dtype T, int COUNT, class Element, class Inside>
DEVICE void quantize_held(const mx_blocks &mx, const pack<T> (&held)[COUNT], Element element_of,
                          Inside is_inside) {
    constexpr int LANES = BLOCK_OF<F> / PACK;
    const mxk_mx_codec codec = codec_for<F>(mx);
    const int turn = int(threadIdx.x % LANES);
    UNROLLED
    for (int first = 0; first < COUNT; first += LANES) {
        int32_t peak = 0;
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            const int32_t own = across_lanes(~0U, LANES, peak_of<T, 1>({held[first + i]}), higher);
            peak = turn == i ? own : peak;
        }
        chosen_scale chosen{};
        if (is_inside(first + turn)) {
            chosen = choose_scale(mx, codec, peak);
            store_scale(mx, BLOCK_OF<F>, element_of(first + turn), chosen.scale);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            const floats multipliers = splat(__shfl_xor_sync(~0U, chosen.multiplier, turn ^ i));
            if (is_inside(first + i))
                store_codes<1>(mx, codec.element.bits, element_of(first + i),
                               {encode_pack(mx, codec, widen(held[first + i]), multipliers)});
        }
    }
}

#endif
