/* The codes and scales of an MX job, and how values become them. The norms share this. */
#ifndef MXKIT_CUDA_MX_BLOCKS_CUH
#define MXKIT_CUDA_MX_BLOCKS_CUH

#include <cuda_fp8.h>

#include "cuda/packs.cuh"

struct mx_blocks {
    mxk_mx_codec codec;
    mxk_scale_grid grid;
    uint8_t *codes, *scales;
    const float *global; /* on the device, or NULL if the codec has it */
    int64_t length;      /* of the axis */
};

mx_blocks blocks_of(const mxk_mx_job &job, const mxk_tensor *codes);
mxk_status check_globals(const mxk_mx_job &job);

/* Before a quantiser: zeroes the scales if they have padding, and hands on a given global scale. */
mxk_status begin_quantising(const mxk_context *context, const mxk_mx_job &job);

/* Makes dense lines one, if their scales allow it. That spares each pack a division. */
void join_lines(mx_blocks &mx);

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

DEVICE bool converts_to_fp8() {
#ifdef __CUDA_ARCH__
    return __CUDA_ARCH__ >= 890; /* Ada. Before it, CUDA's functions go through doubles. */
#else
    return false;
#endif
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

/* mxk_quantize_element, for a codec that encodes_packs. A finite multiplier comes from a finite
 * block, so it makes no NaN. */
DEVICE uint2 encode_pack(const mxk_element &element, const floats &values,
                         const floats &multipliers) {
    floats products;
    bool is_finite = true;
    EACH_ELEMENT (i) products.at[i] = values.at[i] * multipliers.at[i];
    EACH_ELEMENT (i) is_finite &= multipliers.at[i] <= FLT_MAX;
    if (MXK_UNLIKELY(!is_finite)) {
        EACH_ELEMENT (i) products.at[i] = isnan(products.at[i]) ? 0 : products.at[i];
    }
    if (converts_to_fp8() && element.dtype == MXK_E4M3) return convert_to_fp8(products, __NV_E4M3);
    if (converts_to_fp8() && element.dtype == MXK_E5M2) return convert_to_fp8(products, __NV_E5M2);
    if (element.dtype == MXK_E2M1)
        return join_codes(4, [&](int i) { return mxk_nearest_e2m1(products.at[i]); });
    return join_codes(element.bits, [&](int i) { return mxk_nearest(&element, products.at[i]); });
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

/* Neighbouring lanes hold a block, COUNT packs each. All the lanes of `mask` call this. */
template <mxk_dtype T, int COUNT>
DEVICE void quantize_packs(const mx_blocks &mx, const mxk_mx_codec &codec, unsigned mask,
                           int64_t line, int64_t column, const pack<T> (&values)[COUNT]) {
    const int block = codec.block_size;
    int32_t peak = 0;
    UNROLLED
    for (const pack<T> &own : values) peak = higher(peak, peak_of(own));
    peak = across_lanes(mask, block / (COUNT * PACK), peak, higher);
    float multiplier;
    const uint8_t scale = mxk_choose_scale(&codec, peak, &multiplier);
    floats multipliers;
    uint2 codes[COUNT];
    EACH_ELEMENT (i) multipliers.at[i] = multiplier;
    UNROLLED
    for (int i = 0; i < COUNT; i++)
        codes[i] = encode_pack(codec.element, widen(values[i]), multipliers);
    store_codes(mx, codec.element.bits, line * mx.length + column, codes);
    if (int(column) & (block - 1)) return;
    mx.scales[mxk_scale_offset(&mx.grid, line, column >> (__ffs(block) - 1), 0)] = scale;
}

/* The candidates come in the CPU's order, and so do the terms of each one's error. */
template <class Value>
DEVICE uint8_t search_scale(const mxk_mx_codec &codec, uint8_t first, int64_t begin, int64_t end,
                            Value value) {
    uint8_t best = first;
    float least = INFINITY;
    ROLLED
    for (int i = 0; i < mxk_search_turns(&codec); i++) {
        const uint8_t tried = mxk_candidate(&codec, first, mxk_search_step(&codec, i));
        float error = 0;
        ROLLED
        for (int64_t at = begin; at < end; at++)
            error = mxk_add_error(&codec, first, tried, value(at), error);
        if (error < least) best = tried, least = error;
    }
    return best;
}

/* One thread on its own, under any rule, with `value(position on the axis)`. Stores the block's
 * scale, and returns its multiplier. */
template <class Value>
DEVICE float scale_block(const mx_blocks &mx, const mxk_mx_codec &codec, int64_t outer,
                         int64_t block, int64_t inner, Value value) {
    const int64_t begin = block * codec.block_size;
    const int64_t end = mxk_min(begin + codec.block_size, mx.length);
    int32_t peak = MXK_NO_PEAK;
    ROLLED
    for (int64_t at = begin; at < end; at++) {
        const int32_t own = peak_of(value(at));
        if (own <= int32_t(MXK_F32_INF) || !mxk_peak_skips_nan(&codec)) peak = higher(peak, own);
    }
    float multiplier;
    uint8_t scale = mxk_choose_scale(&codec, peak, &multiplier);
    if (codec.steps_up) {
        scale = search_scale(codec, scale, begin, end, value);
        multiplier = mxk_multiplier_for(&codec, scale);
    }
    mx.scales[mxk_scale_offset(&mx.grid, outer, block, inner)] = scale;
    return multiplier;
}

/* Likewise, for a whole block that runs along a line. */
template <class Value>
DEVICE void quantize_block(const mx_blocks &mx, const mxk_mx_codec &codec, int64_t line,
                           int64_t block, Value value) {
    const float multiplier = scale_block(mx, codec, line, block, 0, value);
    const int64_t end = mxk_min((block + 1) * codec.block_size, mx.length);
    uint8_t previous = 0;
    ROLLED
    for (int64_t at = block * codec.block_size; at < end; at++) {
        const uint8_t code = mxk_quantize_element(&codec, value(at), multiplier);
        if (codec.element.bits > 4)
            mx.codes[line * mx.length + at] = code;
        else if (at % 2)
            mx.codes[(line * mx.length + at) / 2] = uint8_t(previous | code << 4);
        previous = code;
    }
}

#endif
