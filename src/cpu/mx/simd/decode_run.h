/* What a decoding loop is given. */
#ifndef MXKIT_CPU_MX_SIMD_DECODE_RUN_H
#define MXKIT_CPU_MX_SIMD_DECODE_RUN_H

#include <stdbool.h>
#include <stdint.h>

/* Cells of 16 serve every block size here: a second scale for a block costs only a load. */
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
