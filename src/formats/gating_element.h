/* SwiGLU for one element: gating_lanes.h on vectors of one lane. Unless a call is `careful`, its
 * gate must be within the recipe's `plain`. */
#ifndef MXKIT_FORMATS_GATING_ELEMENT_H
#define MXKIT_FORMATS_GATING_ELEMENT_H

#include "formats/gating.h"

typedef float vecf;
MXK_SHARED vecf splatf(float value) { return value; }
MXK_SHARED uint32_t as_bits(vecf v) { return mxk_f32_bits(v); }
MXK_SHARED vecf as_floats(uint32_t bits) { return mxk_f32_from_bits(bits); }
MXK_SHARED uint32_t shl32(uint32_t bits, int count) { return bits << count; }
MXK_SHARED vecf mul_add(vecf a, vecf b, vecf c) { return fmaf(a, b, c); }
MXK_SHARED vecf min_floats(vecf a, vecf b) { return a < b ? a : b; }
MXK_SHARED vecf max_floats(vecf a, vecf b) { return a > b ? a : b; }
MXK_SHARED vecf if_above(vecf a, vecf b, vecf yes, vecf no) { return a > b ? yes : no; }

#include "formats/gating_lanes.h"

MXK_INLINE float mxk_gated(const mxk_gate_recipe *recipe, bool careful, float gate, float up) {
    if (recipe->adjusts) gate = limit_gate(recipe, gate), up = adjust_up(recipe, up);
    const midway m = begin_activation(recipe->activation, recipe->dtype, careful, recipe, gate);
    return gated(recipe->activation, &m, up);
}

/* Turns both operands into their gradients. */
MXK_INLINE void mxk_gated_grad(const mxk_gate_recipe *recipe, bool careful, float out_grad,
                               float *gate, float *up) {
    const midway m = begin_activation(recipe->activation, recipe->dtype, careful, recipe,
                                      recipe->adjusts ? limit_gate(recipe, *gate) : *gate);
    differentiate(recipe->activation, recipe, &m, out_grad, gate, up);
}

#endif
