/* A float format's encoder as small tables, for loops that work in byte lanes.
 *
 * Take a scaled value as a bf16 whose last bit is set if any lower bit was. Its "level" is its
 * exponent, counted from the highest binade that rounds wholly to zero. Its code follows from the
 * level and the 7-bit mantissa. The tables are filled from mxk_encode, so a new format needs no
 * work here. */
#ifndef MXKIT_CPU_MX_BYTE_TABLES_H
#define MXKIT_CPU_MX_BYTE_TABLES_H

#include <stdalign.h>

#include "formats/mx.h"

enum { MXK_LEVELS = 64, MXK_LOW_LEVELS = 16, MXK_THRESHOLDS = 4 };

typedef struct mxk_byte_tables {
    /* For look-ups of 128 bytes. Mantissas fall into at most 17 classes, and all levels between the
     * subnormals and the top share a row. The magnitude code, shifted up to end at bit 6, is
     *   level_code[level] + row_code[level_row[level] + mantissa_class[mantissa]]
     * For FP4, level_code is 0 and the rows fit in 64 bytes. */
    alignas(64) uint8_t mantissa_class[128];
    uint8_t row_code[128];
    uint8_t level_row[MXK_LEVELS];
    uint8_t level_code[MXK_LEVELS];

    /* For look-ups of 16 bytes. In a low level that spans few enough codes, as subnormal ones do,
     * the magnitude code is first_code[level] plus the number of thresholds below the mantissa. */
    uint8_t first_code[MXK_LOW_LEVELS];
    uint8_t thresholds[MXK_THRESHOLDS][MXK_LOW_LEVELS];

    /* For FP4, which needs no levels. Every tie is a multiple of half the least step, so in that
     * unit floor + ceil of a magnitude tells its code, which is shifted as above. */
    uint8_t floor_plus_ceil_code[128];
    /* And the floor alone tells the value of a nearest code. */
    float nearest_value[32];
} mxk_byte_tables;

static inline float mxk_half_step(const mxk_element *element) {
    return mxk_pow2(-element->bias - element->mantissa_bits);
}

/* How many binades level 0 lies below 1. */
static inline int mxk_level_depth(const mxk_element *element) {
    return element->bias + element->mantissa_bits + 1;
}

/* NULL if there are none: tables cannot hold MXINT8's 64 classes, and floor would need the sign. */
const mxk_byte_tables *mxk_byte_tables_for(const mxk_mx_codec *codec);

/* For FP4 rounded toward minus infinity: that code, by the low 7 bits of the signed floor. */
const uint8_t *mxk_floor_codes_for(const mxk_element *element);

#endif
