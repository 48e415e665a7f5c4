/* A float format's encoder as four small tables, for tiers that can look up 128 bytes at once.
 *
 * Take a scaled value as a bf16 whose last bit is set if any lower bit was. Its "level" is its
 * exponent, counted from the highest binade that rounds wholly to zero. Within a level, the code
 * depends only on which of at most 17 classes the mantissa is in, and all levels between the
 * subnormals and the top behave alike. So:
 *
 *   magnitude code = level_code[level] + row_code[level_row[level] + mantissa_class[mantissa]]
 *
 * The tables are filled from mxk_encode, so a new format needs no work here. */
#ifndef MXKIT_CPU_BYTE_TABLES_H
#define MXKIT_CPU_BYTE_TABLES_H

#include <stdalign.h>

#include "formats/mx.h"

enum { MXK_LEVELS = 64 };

typedef struct mxk_byte_tables {
    alignas(64) uint8_t mantissa_class[128];
    uint8_t row_code[128];
    uint8_t level_row[MXK_LEVELS];
    uint8_t level_code[MXK_LEVELS];
} mxk_byte_tables;

/* How many binades level 0 lies below 1. */
static inline int mxk_level_depth(const mxk_element *element) {
    return element->bias + element->mantissa_bits + 1;
}

/* Tables cannot hold MXINT8's 64 classes, and floor would need the sign. */
static inline bool mxk_has_byte_tables(const mxk_mx_codec *codec) {
    return !codec->element.is_integer && codec->rounding != MXK_ROUNDING_FLOOR;
}

const mxk_byte_tables *mxk_byte_tables_for(const mxk_mx_codec *codec);

#endif
