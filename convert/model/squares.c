#include "model/squares.h"

#ifdef MXK_TIER
#include "cpu/vec/values.h"

MXK_INLINE error_sum sum_in_lanes(mxk_dtype dtype, const uint8_t *original, const float *other,
                                  int64_t count) {
    enum { VECTORS = 4 };
    vecf error[VECTORS] = {0}, signal[VECTORS] = {0};
    for (int64_t at = 0; at < count; at += (int64_t)VECTORS * VEC_LANES) {
        UNROLLED
        for (int64_t i = 0; i < VECTORS; i++) {
            const vecf value = load_values(dtype, original, at + i * VEC_LANES);
            const vecf difference = vecf_load(other + at + i * VEC_LANES) - value;
            error[i] = mul_add(difference, difference, error[i]);
            signal[i] = mul_add(value, value, signal[i]);
        }
    }
    return (error_sum){(double)sum_lanes(error[0] + error[1] + error[2] + error[3]),
                       (double)sum_lanes(signal[0] + signal[1] + signal[2] + signal[3])};
}

error_sum TIER(sum_squares)(mxk_dtype dtype, const uint8_t *original, const float *other,
                            int64_t count) {
    return WITH_DTYPE(dtype, sum_in_lanes, original, other, count);
}

#else
#include "formats/float.h"

error_sum sum_squares(mxk_dtype dtype, const uint8_t *original, const float *other, int64_t count) {
    float error[SQUARE_LANES] = {0}, signal[SQUARE_LANES] = {0};
    for (int64_t at = 0; at < count; at += SQUARE_LANES) {
        for (int i = 0; i < SQUARE_LANES; i++) {
            const float value = mxk_load_float(dtype, original, at + i),
                        difference = other[at + i] - value;
            error[i] += difference * difference;
            signal[i] += value * value;
        }
    }
    error_sum sum = {0};
    for (int i = 0; i < SQUARE_LANES; i++)
        sum.error += (double)error[i], sum.signal += (double)signal[i];
    return sum;
}

#endif
