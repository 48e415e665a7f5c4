/* Sums, products and means that are held in something wider than their element, and rounded to it
 * once. An accumulator is aligned; elements need not be. */
#ifndef MXKIT_FORMATS_ACCUMULATOR_H
#define MXKIT_FORMATS_ACCUMULATOR_H

#include <float.h>

#include "formats/reduce.h"

typedef enum mxk_accumulator_type {
    MXK_ACC_NONE, /* each update is combined into the element itself */
    MXK_ACC_F32,
    MXK_ACC_F64,   /* the last three serve only means: this one, of f32 and narrower floats */
    MXK_ACC_I128,  /* of integers */
    MXK_ACC_SPLIT, /* of f64 */
} mxk_accumulator_type;

typedef struct mxk_int128 {
    uint64_t low, high; /* in two's complement */
} mxk_int128;

/* high + low, where high is the nearest double to that. */
typedef struct mxk_double_double {
    double high, low;
} mxk_double_double;

/* small + large * 2^64. Scaling the large terms down keeps 2^63 of them from overflowing, and
 * leaving the small ones alone keeps subnormals whole. */
typedef struct mxk_split_sum {
    mxk_double_double small, large;
} mxk_split_sum;

/* Room for any of them. */
typedef union mxk_accumulator {
    float f32;
    double f64;
    mxk_int128 i128;
    mxk_split_sum split;
} mxk_accumulator;

MXK_SHARED int mxk_accumulator_bytes(mxk_accumulator_type type) {
    return type == MXK_ACC_NONE ? 0 : 2 << type; /* 4, 8, 16 and 32 */
}

MXK_SHARED mxk_accumulator_type mxk_accumulator_for(const mxk_reduction *reduction) {
    const mxk_dtype dtype = reduction->dtype;
    const bool averages = reduction->reduce == MXK_REDUCE_MEAN;
    if (!averages && reduction->reduce != MXK_REDUCE_ADD && reduction->reduce != MXK_REDUCE_MUL)
        return MXK_ACC_NONE;
    if (averages && reduction->arithmetic == MXK_ARITHMETIC_NATIVE)
        return !mxk_is_float(dtype) ? MXK_ACC_I128 : dtype == MXK_F64 ? MXK_ACC_SPLIT : MXK_ACC_F64;
    if (dtype == MXK_F16 || dtype == MXK_BF16)
        return reduction->arithmetic == MXK_ARITHMETIC_IN_DTYPE ? MXK_ACC_NONE : MXK_ACC_F32;
    /* This is no wider, but a mean in it is divided with vectors. */
    return averages && dtype == MXK_F32 ? MXK_ACC_F32 : MXK_ACC_NONE;
}

MXK_INLINE void mxk_int128_add(mxk_int128 *sum, int64_t term) {
    sum->low += (uint64_t)term;
    sum->high += (uint64_t)(sum->low < (uint64_t)term) - (uint64_t)(term < 0);
}

/* Floored, for a quotient that fits in 64 bits. The floor of s / n is ~(~s / n), so a negative sum
 * needs only unsigned division. */
MXK_SHARED uint64_t mxk_int128_divide(mxk_int128 sum, uint64_t count) {
    const uint64_t negative = 0 - (sum.high >> 63);
    uint64_t remainder = sum.high ^ negative, bits = sum.low ^ negative;
    if (remainder == 0) return bits / count ^ negative;
    /* Long division: the quotient's bits enter `bits` as the dividend's leave it. */
    for (int i = 0; i < 64; i++) {
        remainder = remainder << 1 | bits >> 63;
        const bool fits = remainder >= count;
        remainder -= fits ? count : 0;
        bits = bits << 1 | fits;
    }
    return bits ^ negative;
}

/* Knuth's two-sum finds what the addition lost. */
MXK_INLINE void mxk_double_double_add(mxk_double_double *sum, double term) {
    const double high = sum->high + term, taken = high - sum->high;
    const double low = (sum->high - (high - taken)) + (term - taken) + sum->low;
    /* Adding `low` would turn -0 into +0, and Inf into NaN. */
    const bool stands = low == 0 || !isfinite(high);
    sum->high = stands ? high : high + low;
    sum->low = stands ? 0 : low - (sum->high - high);
}

MXK_SHARED double mxk_double_double_divide(mxk_double_double sum, double count) {
    const double quotient = sum.high / count;
    if (sum.low == 0) return quotient;
    return quotient + (fma(-quotient, count, sum.high) + sum.low) / count;
}

MXK_INLINE void mxk_split_add(mxk_split_sum *sum, double term) {
    if (fabs(term) < 0x1p959)
        mxk_double_double_add(&sum->small, term);
    else
        mxk_double_double_add(&sum->large, term * 0x1p-64);
}

MXK_SHARED double mxk_split_divide(mxk_split_sum sum, double count) {
    if (sum.large.high == 0) return mxk_double_double_divide(sum.small, count);
    mxk_double_double_add(&sum.large, sum.small.high * 0x1p-64);
    mxk_double_double_add(&sum.large, sum.small.low * 0x1p-64);
    return mxk_double_double_divide(sum.large, count) * 0x1p64;
}

/* A double without these bits has 13 digits, which is two more than f16 has. */
#define MXK_BELOW_HALF_PRECISION ((UINT64_C(1) << 40) - 1)

/* Cuts those from a double's bits, and sets the last that is left if any was. The result passes
 * through f32 to f16 or bf16 as if it were rounded once. */
#define MXK_ROUND_TO_ODD(bits)                                                   \
    (((bits) | (((bits)&MXK_BELOW_HALF_PRECISION) + MXK_BELOW_HALF_PRECISION)) & \
     ~MXK_BELOW_HALF_PRECISION)

/* An f32 that rounds to `dtype` as this mean does. */
MXK_INLINE float mxk_narrow_mean(mxk_dtype dtype, double mean) {
    if (dtype != MXK_F32) {
        uint64_t bits;
        memcpy(&bits, &mean, sizeof bits);
        bits = MXK_ROUND_TO_ODD(bits);
        memcpy(&mean, &bits, sizeof mean);
    } else if (MXK_UNLIKELY(fabs(mean) > (double)FLT_MAX) && isfinite(mean)) {
        return mean < 0 ? -FLT_MAX : FLT_MAX; /* a sum of over 2^29 terms can round this far */
    }
    return (float)mean;
}

/* Combines an update into the accumulator. A mean adds. */
MXK_INLINE void mxk_accumulator_add(mxk_accumulator_type type, mxk_dtype dtype, bool multiplies,
                                    void *accumulator, const uint8_t *update) {
    if (type == MXK_ACC_F32 && multiplies)
        *(float *)accumulator *= mxk_load_float(dtype, update, 0);
    else if (type == MXK_ACC_F32)
        *(float *)accumulator += mxk_load_float(dtype, update, 0);
    else if (type == MXK_ACC_F64)
        *(double *)accumulator += (double)mxk_load_float(dtype, update, 0);
    else if (type == MXK_ACC_I128)
        mxk_int128_add((mxk_int128 *)accumulator, mxk_load_integer(dtype, update));
    else
        mxk_split_add((mxk_split_sum *)accumulator, mxk_load_f64(update));
}

/* Sets it to an element: arr's own, or the reduction's identity. */
MXK_INLINE void mxk_accumulator_start(mxk_accumulator_type type, mxk_dtype dtype, void *accumulator,
                                      const uint8_t *element) {
    const mxk_int128 zero = {0, 0};
    const mxk_split_sum empty = {{-0.0, 0}, {-0.0, 0}};
    if (type == MXK_ACC_F32) {
        *(float *)accumulator = mxk_load_float(dtype, element, 0);
    } else if (type == MXK_ACC_F64) {
        *(double *)accumulator = (double)mxk_load_float(dtype, element, 0);
    } else {
        if (type == MXK_ACC_I128) *(mxk_int128 *)accumulator = zero;
        if (type == MXK_ACC_SPLIT) *(mxk_split_sum *)accumulator = empty;
        mxk_accumulator_add(type, dtype, false, accumulator, element);
    }
}

/* Stores the result. A mean is of `terms` numbers. */
MXK_INLINE void mxk_accumulator_finish(mxk_accumulator_type type, mxk_dtype dtype, bool averages,
                                       const void *accumulator, int64_t terms, uint8_t *element) {
    if (type == MXK_ACC_F32) {
        const float total = *(const float *)accumulator;
        mxk_store_result(dtype, element, averages ? total / (float)terms : total);
    } else if (type == MXK_ACC_F64) {
        const double mean = *(const double *)accumulator / (double)terms;
        mxk_store_result(dtype, element, mxk_narrow_mean(dtype, mean));
    } else if (type == MXK_ACC_I128) {
        mxk_store_integer(dtype, element,
                          mxk_int128_divide(*(const mxk_int128 *)accumulator, (uint64_t)terms));
    } else {
        mxk_store_f64_result(element,
                             mxk_split_divide(*(const mxk_split_sum *)accumulator, (double)terms));
    }
}

#endif
