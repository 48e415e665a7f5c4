/* The arithmetic of SwiGLU, for a vecf of any number of lanes. Scalar and the GPU have one, so
 * each does the same operations, and has the same bits. The includer defines the functions on
 * vectors. */
#ifndef MXKIT_FORMATS_GATING_LANES_H
#define MXKIT_FORMATS_GATING_LANES_H

#include "formats/gating.h"

/* Adding this rounds a number to a whole one, and leaves that in the low bits as an f32's exponent
 * field has it. */
#define ROUNDER (0x1.8p23F + 127)

/* Past this exponent, a part of the power is set aside, or it would leave f32. */
#define MOST_EXPONENT 110.0F

/* For a whole number from -126 to 127, with ROUNDER added. */
MXK_INLINE vecf power_of_two(vecf exponent) { return as_floats(shl32(as_bits(exponent), 23)); }

/* 2^f for f within a half of 0: within 1.1e-7, or for bf16 within 2.8e-6. */
MXK_INLINE vecf exp2_of_fraction(mxk_dtype dtype, vecf f) {
    const bool is_rough = dtype == MXK_BF16;
    vecf p = is_rough ? splatf(0.00958285574F)
                      : mul_add(f, splatf(0.00132647355F), splatf(0.00967151765F));
    p = mul_add(p, f, splatf(is_rough ? 0.0559064671F : 0.0555073395F));
    p = mul_add(p, f, splatf(is_rough ? 0.240240991F : 0.240222424F));
    p = mul_add(p, f, splatf(is_rough ? 0.693124175F : 0.693147004F));
    return mul_add(p, f, splatf(1));
}

/* The normal distribution's tail beyond x >= 0, over exp(-x^2 / 2), within 2.4e-7. */
MXK_INLINE vecf scaled_normal_tail(vecf x) {
    const vecf t = splatf(1) / mul_add(x, splatf(0.3125F), splatf(1));
    vecf p = mul_add(t, splatf(0.0355493203F), splatf(-0.136759222F));
    p = mul_add(p, t, splatf(0.142072275F));
    p = mul_add(p, t, splatf(-0.00616786815F));
    p = mul_add(p, t, splatf(0.106309742F));
    p = mul_add(p, t, splatf(0.109385625F));
    p = mul_add(p, t, splatf(0.124951117F));
    return mul_add(p, t, splatf(0.124659128F)) * t;
}

/* Twice those inside GELU's tanh, which makes a sigmoid of it. */
#define TANH_LINEAR 1.59576912F
#define TANH_CUBIC 0.0713548163F

/* A NaN stays one under each limit. */
MXK_INLINE vecf limit_gate(const mxk_gate_recipe *recipe, vecf gate) {
    return min_floats(splatf(recipe->limit), gate);
}

MXK_INLINE vecf adjust_up(const mxk_gate_recipe *recipe, vecf up) {
    return max_floats(splatf(-recipe->limit), limit_gate(recipe, up)) + splatf(recipe->bias);
}

/* An activation takes two steps, and this lies between them. */
typedef struct midway {
    vecf gate;  /* which the result is a share of */
    vecf a;     /* the gate, as far as that share still changes */
    vecf power; /* exp(-a^2 / 2) for GELU, and otherwise the exp in a sigmoid of a */
    /* The results are yet to be multiplied by both. They are 1 but far below 0, where an activation
     * is too small for f32, and its product with `up` may not be. */
    vecf factors[2];
} midway;

/* Unless it is `careful`, the gate must be within the recipe's `plain`. Care changes nothing for
 * such a gate. */
MXK_INLINE midway begin_activation(mxk_activation kind, mxk_dtype dtype, bool careful,
                                   const mxk_gate_recipe *recipe, vecf gate) {
    midway m = {gate, gate, gate, {splatf(1), splatf(1)}};
    if (careful) {
        m.gate = max_floats(splatf(recipe->least), gate);
        m.a = min_floats(splatf(recipe->plain), m.gate);
    }
    vecf rate = splatf(-MXK_LOG2_E * recipe->alpha); /* the power is 2^(a * rate) */
    if (kind == MXK_ACTIVATION_GELU) rate = m.a * splatf(-MXK_LOG2_E / 2);
    if (kind == MXK_ACTIVATION_GELU_TANH)
        rate =
            mul_add(m.a * m.a, splatf(-MXK_LOG2_E * TANH_CUBIC), splatf(-MXK_LOG2_E * TANH_LINEAR));
    const vecf whole = mul_add(m.a, rate, splatf(ROUNDER));
    const vecf kept = careful ? max_floats(splatf(ROUNDER - MOST_EXPONENT),
                                           min_floats(splatf(ROUNDER + MOST_EXPONENT), whole))
                              : whole;
    m.power =
        exp2_of_fraction(dtype, mul_add(m.a, rate, splatf(ROUNDER) - whole)) * power_of_two(kept);
    if (!careful) return m;

    const vecf excess = kind == MXK_ACTIVATION_GELU ? kept - whole : whole - kept;
    const vecf first = min_floats(excess, splatf(100));
    const vecf nan_for_minus_inf = min_floats(splatf(0), gate) * splatf(0);
    m.factors[0] = power_of_two(splatf(ROUNDER) - first);
    m.factors[1] = power_of_two(splatf(ROUNDER) - (excess - first)) + nan_for_minus_inf;
    return m;
}

/* The normal distribution function. */
MXK_INLINE vecf normal_below(const midway *m) {
    const vecf tail = m->power * scaled_normal_tail(max_floats(m->a, -m->a));
    return if_above(m->a, splatf(0), splatf(1) - tail, tail);
}

/* `up` has been adjusted. */
MXK_INLINE vecf gated(mxk_activation kind, const midway *m, vecf up) {
    const vecf value =
        kind == MXK_ACTIVATION_GELU ? m->gate * normal_below(m) : m->gate / (m->power + splatf(1));
    return value * up * m->factors[0] * m->factors[1];
}

/* Turns both operands, as they were given, into their gradients. */
MXK_INLINE void differentiate(mxk_activation kind, const mxk_gate_recipe *recipe, const midway *m,
                              vecf out_grad, vecf *gate, vecf *up) {
    const vecf most = splatf(recipe->unclamped), zero = splatf(0);
    vecf share, slope;
    if (kind == MXK_ACTIVATION_GELU) {
        share = normal_below(m);
        slope = mul_add(m->a * splatf(0.39894228F), m->power, share);
    } else {
        vecf steepness = splatf(recipe->alpha);
        if (kind == MXK_ACTIVATION_GELU_TANH)
            steepness = mul_add(m->a * m->a, splatf(3 * TANH_CUBIC), splatf(TANH_LINEAR));
        share = splatf(1) / (m->power + splatf(1));
        slope = mul_add(m->a * steepness, m->power * share, splatf(1)) * share;
    }
    const vecf linear = recipe->adjusts ? adjust_up(recipe, *up) : *up;
    const vecf of_gate = slope * linear * m->factors[0] * out_grad * m->factors[1];
    const vecf of_up = m->gate * share * out_grad * m->factors[0] * m->factors[1];
    *gate = recipe->adjusts ? if_above(*gate, most, zero, of_gate) : of_gate;
    *up = recipe->adjusts ? if_above(max_floats(*up, -*up), most, zero, of_up) : of_up;
}

#endif
