/* mxk_encode for MXK_ROUNDING_RINT in few instructions, for a GPU. The rounding is that of an
 * addition, to a number whose last place is the format's step. */
#ifndef MXKIT_FORMATS_NEAREST_H
#define MXKIT_FORMATS_NEAREST_H

#include "formats/element.h"

MXK_SHARED uint8_t mxk_nearest(const mxk_element *element, float value) {
    const int dropped = 23 - element->mantissa_bits;
    const float magnitude = fminf(fabsf(value), element->max);
    const uint32_t least = (uint32_t)(128 - element->bias) << 23;
    const uint32_t own = mxk_f32_bits(magnitude) & MXK_F32_INF, binade = own > least ? own : least;
    const uint32_t large = binade + ((uint32_t)dropped << 23);
    const uint32_t steps = mxk_f32_bits(magnitude + mxk_f32_from_bits(large)) - large;
    return mxk_signed_code(element, (int)(((binade - least) >> dropped) + steps),
                           mxk_f32_bits(value) >> 31);
}

/* The code rises with the magnitude along three lines, one for each size of step. */
MXK_SHARED uint8_t mxk_nearest_e2m1(float value) {
    const float magnitude = fabsf(value), large = 0x1p23F;
    const float halves = fmaf(magnitude, 2, large), ones = magnitude + (large + 2),
                twos = fmaf(magnitude, 0.5F, large + 4);
    const float code = fminf(fminf(halves, ones), fminf(twos, large + 7));
    return (uint8_t)((mxk_f32_bits(code) & 7) | (mxk_f32_bits(value) >> 28 & 8));
}

#endif
