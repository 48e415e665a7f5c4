/* The unquantised formats, f32, f16 and bf16, one value at a time. */
#ifndef MXKIT_FORMATS_FLOAT_H
#define MXKIT_FORMATS_FLOAT_H

#include <float.h>
#include <math.h>
#include <string.h>

#include <mxkit/tensor.h>

#include "core/common.h"

#define MXK_F32_SIGN 0x80000000U
#define MXK_F32_MAGNITUDE 0x7FFFFFFFU
#define MXK_F32_INF 0x7F800000U /* also the mask of the exponent field */
#define MXK_F32_FRACTION 0x007FFFFFU
/* The only NaN that mxkit writes, so that no tier's habits with payloads show. */
#define MXK_F32_NAN 0x7FC00000U

MXK_SHARED uint32_t mxk_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

MXK_SHARED float mxk_f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

MXK_SHARED float mxk_canonical(float value) {
    return isnan(value) ? mxk_f32_from_bits(MXK_F32_NAN) : value;
}

MXK_SHARED float mxk_clamp(float value, float low, float high) {
    const float raised = value > low ? value : low;
    return raised < high ? raised : high;
}

/* 2^exponent, from 2^-127 to 2^127. */
MXK_SHARED float mxk_pow2(int exponent) {
    return mxk_f32_from_bits(exponent > -127 ? (uint32_t)(exponent + 127) << 23 : 1U << 22);
}

/* bits >> shift, to nearest even. */
MXK_SHARED uint32_t mxk_shift_rint(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

MXK_SHARED float mxk_bf16_to_f32(uint16_t half) { return mxk_f32_from_bits((uint32_t)half << 16); }

MXK_SHARED float mxk_f16_to_f32(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFFU;
    const uint32_t subnormal = mxk_f32_bits((float)(int32_t)magnitude * 0x1p-24F);
    const uint32_t rebias = magnitude < 0x7C00 ? 127 - 15 : 255 - 31;
    const uint32_t normal = (magnitude << 13) + (rebias << 23);
    return mxk_f32_from_bits(sign | (magnitude < 0x0400 ? subnormal : normal));
}

/* Both narrow to nearest even. The only NaN that they take is MXK_F32_NAN. */
MXK_SHARED uint16_t mxk_f32_to_bf16(float value) {
    return (uint16_t)mxk_shift_rint(mxk_f32_bits(value), 16);
}

MXK_SHARED uint16_t mxk_f32_to_f16(float value) {
    const uint32_t bits = mxk_f32_bits(value), magnitude = bits & MXK_F32_MAGNITUDE;
    uint32_t half;
    if (magnitude >= mxk_f32_bits(0x1p16F))
        half = magnitude > MXK_F32_INF ? 0x7E00 : 0x7C00;
    else if (magnitude >= mxk_f32_bits(0x1p-14F))
        half = mxk_shift_rint(magnitude - ((127 - 15) << 23), 13);
    else /* the last place of 0.5 is f16's subnormal step, so the addition rounds */
        half = mxk_f32_bits(mxk_f32_from_bits(magnitude) + 0.5F) - mxk_f32_bits(0.5F);
    return (uint16_t)((bits >> 16 & 0x8000) | half);
}

/* The nearest value that `dtype` holds. */
MXK_SHARED float mxk_round_to(mxk_dtype dtype, float value) {
    value = mxk_canonical(value);
    if (dtype == MXK_F16) return mxk_f16_to_f32(mxk_f32_to_f16(value));
    return dtype == MXK_BF16 ? mxk_bf16_to_f32(mxk_f32_to_bf16(value)) : value;
}

MXK_SHARED float mxk_largest_finite(mxk_dtype dtype) {
    return dtype == MXK_F16 ? 65504.0F : dtype == MXK_BF16 ? 0x1.FEp127F : FLT_MAX;
}

/* NaN stays. */
MXK_SHARED float mxk_saturate(mxk_dtype dtype, float value) {
    const float largest = mxk_largest_finite(dtype);
    return fabsf(value) > largest ? copysignf(largest, value) : value;
}

MXK_SHARED int mxk_float_bytes(mxk_dtype dtype) { return dtype == MXK_F32 ? 4 : 2; }

/* Element `index` of an array that need not be aligned. */
MXK_SHARED float mxk_load_float(mxk_dtype dtype, const uint8_t *array, int64_t index) {
    if (dtype == MXK_F32) {
        float value;
        memcpy(&value, array + 4 * index, 4);
        return value;
    }
    uint16_t half;
    memcpy(&half, array + 2 * index, 2);
    return dtype == MXK_F16 ? mxk_f16_to_f32(half) : mxk_bf16_to_f32(half);
}

MXK_SHARED void mxk_store_float(mxk_dtype dtype, uint8_t *array, int64_t index, float value) {
    if (dtype == MXK_F32) {
        memcpy(array + 4 * index, &value, 4);
        return;
    }
    const uint16_t half = dtype == MXK_F16 ? mxk_f32_to_f16(value) : mxk_f32_to_bf16(value);
    memcpy(array + 2 * index, &half, 2);
}

#endif
