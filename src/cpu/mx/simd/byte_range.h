/* The least and the greatest of some scales. */
#ifndef MXKIT_CPU_MX_SIMD_BYTE_RANGE_H
#define MXKIT_CPU_MX_SIMD_BYTE_RANGE_H

#include <stdint.h>

typedef struct byte_range {
    int low, high;
} byte_range;

/* The compiler vectorises this. */
static inline byte_range find_byte_range(const uint8_t *bytes, int64_t count) {
    uint8_t low = 255, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = bytes[i] < low ? bytes[i] : low;
        high = bytes[i] > high ? bytes[i] : high;
    }
    return (byte_range){low, high};
}

#endif
