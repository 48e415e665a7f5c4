#include "error_sum.h"

#include <math.h>

#include "core/common.h"
#include "formats/float.h"

/* Separate sums, so that the compiler may vectorise without reordering anything. */
enum { LANES = 8 };

MXK_INLINE void add_squares(error_sum *sum, mxk_dtype dtype, const uint8_t *original,
                            const float *decoded, int64_t count) {
    double error[LANES] = {0}, signal[LANES] = {0};
    for (int64_t at = 0; at < count; at += LANES) {
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++) {
            const float value = mxk_load_float(dtype, original, at + i);
            const double difference = (double)(decoded[at + i] - value);
            error[i] += difference * difference;
            signal[i] += (double)value * (double)value;
        }
    }
    for (int i = 0; i < LANES; i++) {
        sum->error += error[i];
        sum->signal += signal[i];
    }
}

void add_error(error_sum *sum, const mxk_tensor *original, const float *decoded) {
    const int64_t count = mxk_numel(original);
    switch (original->dtype) {
    case MXK_BF16: add_squares(sum, MXK_BF16, original->data, decoded, count); break;
    case MXK_F16: add_squares(sum, MXK_F16, original->data, decoded, count); break;
    default: add_squares(sum, MXK_F32, original->data, decoded, count); break;
    }
}

double relative_error(error_sum sum) { return sum.signal > 0 ? sqrt(sum.error / sum.signal) : 0; }
