/* What a decoding loop is given. */
#ifndef MXKIT_CPU_MX_SIMD_DECODE_RUN_H
#define MXKIT_CPU_MX_SIMD_DECODE_RUN_H

#include <stdbool.h>
#include <stdint.h>

/* A cell is 16 elements under one scale. A larger block is several cells with copies of its scale,
 * which costs only a load each, so one loop serves every block size. */
enum { CELL_SHIFT = 4, CELL = 1 << CELL_SHIFT };

/* `count` elements, a whole number of the loop's steps. */
typedef struct decode_run {
    const uint8_t *codes;
    const float *scales,
        *folded; /* for f32 lanes: these and `fast_path_ok` come from decode_scales */
    uint8_t *values;
    int64_t count;
    int64_t ahead; /* bytes from a code to the one to prefetch */
    bool fast_path_ok, stream;
} decode_run;

#endif
