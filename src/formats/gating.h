/* SwiGLU's parameters, as given and as resolved. gating_lanes.h has its arithmetic. */
#ifndef MXKIT_FORMATS_GATING_H
#define MXKIT_FORMATS_GATING_H

#include <mxkit/swiglu.h>

#include "formats/norm.h"

/* As in mxk_swiglu_params. */
typedef struct mxk_gating {
    mxk_activation activation;
    float alpha, limit, bias;
    int32_t split_axis, interleaved, gate_first;
} mxk_gating;

typedef struct mxk_gate_recipe {
    mxk_dtype dtype;
    mxk_activation activation;
    bool adjusts;      /* there is a limit or a bias */
    float limit, bias; /* Inf and MXK_NO_TERM for none */
    float unclamped;   /* the largest operand that gets a gradient */
    float alpha;
    /* Every activation takes a power of two. For a gate within `plain` of 0, its exponent is within
     * 108 of 0. Below `least`, it is past 300, and no result is left. */
    float plain, least;
} mxk_gate_recipe;

#define MXK_LOG2_E 1.44269504F

static inline mxk_gate_recipe mxk_gate_recipe_for(const mxk_gating *gating, mxk_dtype dtype) {
    const float unit = 1 / (gating->alpha * MXK_LOG2_E);
    const bool limits = gating->limit != 0;
    mxk_gate_recipe recipe;
    recipe.dtype = dtype;
    recipe.activation = gating->activation;
    recipe.adjusts = limits || gating->bias != 0;
    recipe.limit = limits ? gating->limit : INFINITY;
    recipe.bias = gating->bias != 0 ? gating->bias : MXK_NO_TERM;
    recipe.unclamped = limits ? nextafterf(gating->limit, 0) : INFINITY;
    recipe.alpha = gating->alpha;
    switch (gating->activation) {
    case MXK_ACTIVATION_GELU: recipe.plain = 12.2F, recipe.least = -20.4F; break;
    case MXK_ACTIVATION_GELU_TANH: recipe.plain = 9.3F, recipe.least = -13.8F; break;
    default: recipe.plain = 108 * unit, recipe.least = -300 * unit; break;
    }
    return recipe;
}

#endif
