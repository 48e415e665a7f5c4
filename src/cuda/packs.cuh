/* A pack is the eight neighbouring floats that a thread handles at once: 16 bytes, or 32 of f32. */
#ifndef MXKIT_CUDA_PACKS_CUH
#define MXKIT_CUDA_PACKS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/runtime.cuh"

constexpr int PACK = 8;
// NOLINTBEGIN(bugprone-macro-parentheses): it declares i
#define EACH_ELEMENT(i) \
    UNROLLED            \
    for (int i = 0; i < PACK; i++)
// NOLINTEND(bugprone-macro-parentheses)

template <mxk_dtype T> using bits_of = std::conditional_t<T == MXK_F32, uint32_t, uint16_t>;

template <mxk_dtype T> struct pack {
    static constexpr int WORDS = PACK * sizeof(bits_of<T>) / 4;
    uint32_t words[WORDS];
};

struct floats {
    float at[PACK];
};

template <mxk_dtype T> DEVICE pack<T> load_pack(const uint8_t *data, int64_t element) {
    const auto *from = reinterpret_cast<const uint4 *>(data + element * int(sizeof(bits_of<T>)));
    const uint4 a = from[0];
    if constexpr (T == MXK_F32) {
        const uint4 b = from[1];
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    } else {
        return {{a.x, a.y, a.z, a.w}};
    }
}

template <mxk_dtype T> DEVICE void store_pack(uint8_t *data, int64_t element, const pack<T> &own) {
    auto *to = reinterpret_cast<uint4 *>(data + element * int(sizeof(bits_of<T>)));
    const uint32_t *w = own.words;
    to[0] = uint4{w[0], w[1], w[2], w[3]};
    if constexpr (T == MXK_F32) to[1] = uint4{w[4], w[5], w[6], w[7]};
}

template <mxk_dtype T> DEVICE bits_of<T> element_of(const pack<T> &own, int i) {
    return bits_of<T>(T == MXK_F32 ? own.words[i % own.WORDS] : own.words[i / 2] >> i % 2 * 16);
}

template <mxk_dtype T> DEVICE float widen(bits_of<T> bits) {
    if constexpr (T == MXK_F16) return __half2float(__half(__half_raw{bits}));
    return mxk_f32_from_bits(T == MXK_F32 ? bits : uint32_t(bits) << 16);
}

template <mxk_dtype T> DEVICE floats widen(const pack<T> &own) {
    floats wide;
    EACH_ELEMENT (i) wide.at[i] = widen<T>(element_of(own, i));
    return wide;
}

/* The hardware's NaN is 0x7FFF. That is above all else as a signed number, so a minimum makes it
 * ours. */
template <mxk_dtype T> DEVICE uint32_t narrow_pair(float low, float high) {
    if constexpr (T == MXK_F16) {
        const __half2_raw pair = __floats2half2_rn(low, high);
        return __vmins2(pair.x | uint32_t(pair.y) << 16, 0x7E007E00);
    } else {
        const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
        return __vmins2(pair.x | uint32_t(pair.y) << 16, 0x7FC07FC0);
    }
}

/* As mxk_round_to. */
template <mxk_dtype T> DEVICE pack<T> narrow(const floats &wide) {
    pack<T> own;
    UNROLLED
    for (int i = 0, at = 0; i < own.WORDS; i++, at += PACK / own.WORDS) {
        if constexpr (T == MXK_F32)
            own.words[i] = mxk_f32_bits(mxk_canonical(wide.at[at]));
        else
            own.words[i] = narrow_pair<T>(wide.at[at], wide.at[at + 1]);
    }
    return own;
}

/* See formats/mx.h for what a peak is. */
DEVICE int32_t peak_of(float value) { return int32_t(mxk_f32_bits(value) & MXK_F32_MAGNITUDE); }
DEVICE int32_t higher(int32_t a, int32_t b) { return a > b ? a : b; }

DEVICE int32_t raise_finite_peak(int32_t peak, float value) {
    return peak_of(value) < int32_t(MXK_F32_INF) ? higher(peak, peak_of(value)) : peak;
}

template <mxk_dtype T> DEVICE int32_t peak_of(const pack<T> &own) {
    int32_t peak = 0;
    if constexpr (T == MXK_F32) {
        EACH_ELEMENT (i) peak = higher(peak, peak_of(widen<T>(own.words[i])));
    } else {
        uint32_t pair = 0;
        UNROLLED
        for (const uint32_t word : own.words) pair = __vmaxu2(pair, word & 0x7FFF7FFF);
        peak = peak_of(widen<T>(uint16_t(__vmaxu2(pair, pair >> 16))));
    }
    return peak;
}

#endif
