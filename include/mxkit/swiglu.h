/* SwiGLU and its kin, fused with the quantiser after them:
 *
 *   y = activation(min(gate, limit)) * (clamp(up, -limit, limit) + bias)
 *
 * The arithmetic is in f32, and y is rounded to x's dtype once. A 16-bit y is within one unit in
 * the last place of the true value. The results are the same on every tier, at every thread count
 * and under any floating-point mode of the caller. */
#ifndef MXKIT_SWIGLU_H
#define MXKIT_SWIGLU_H

#include <mxkit/norm.h>

typedef enum mxk_activation {
    MXK_ACTIVATION_SILU = 0,      /* a / (1 + exp(-alpha * a)) */
    MXK_ACTIVATION_GELU = 1,      /* a times the normal distribution function of a */
    MXK_ACTIVATION_GELU_TANH = 2, /* its approximation by tanh */
} mxk_activation;

/* Start from MXK_SWIGLU_PARAMS, then set what differs. Every pointer may be NULL. */
typedef struct mxk_swiglu_params {
    size_t size;
    mxk_activation activation;
    float alpha; /* from 1/256 to 256; only SiLU has one */
    float limit; /* positive, or 0 for none */
    float bias;  /* finite */

    /* x holds both operands, and y has half its size along split_axis. */
    int32_t split_axis;  /* negative counts from the end */
    int32_t interleaved; /* 1: they take turns along it; 0: each is a half */
    int32_t gate_first;
    /* Or else x is the gate, this has its dtype and shape, and those three keep their defaults. */
    const mxk_tensor *up;

    /* As in mxk_norm_params, but all are made from the rounded y, and the axis may be either of the
     * last two. */
    const mxk_static_quant_params *static_quant;
    const mxk_mx_params *mx_quant;
    const mxk_tensor *scales;
    int32_t fake_quantize;
} mxk_swiglu_params;

#define MXK_SWIGLU_PARAMS \
    { sizeof(mxk_swiglu_params), MXK_ACTIVATION_SILU, 1, 0, 0, -1, 0, 1, NULL, NULL, NULL, NULL, 0 }

/* x is f32, f16 or bf16, of rank 1 or more. Inputs may have any strides. Outputs must be
 * contiguous, and apart from every other tensor. Only MX codes take scratch: on the CPU, those
 * along the second last axis. */
MXK_API mxk_status mxk_swiglu(const mxk_context *context, const mxk_tensor *x,
                              const mxk_swiglu_params *params, const mxk_tensor *out);
MXK_API mxk_status mxk_swiglu_scratch(const mxk_context *context, const mxk_tensor *x,
                                      const mxk_swiglu_params *params, const mxk_tensor *out,
                                      size_t *bytes);

/* Fills in views with NULL data. `scales` is set only with mx_quant, and may be NULL. */
MXK_API mxk_status mxk_swiglu_infer(const mxk_tensor *x, const mxk_swiglu_params *params,
                                    mxk_tensor *out, mxk_tensor *scales);

/* The backward pass, from that of y. The quantiser in `params` is not looked at. x_grad has the
 * dtype and shape of x. So has up_grad, which goes with params->up, and is otherwise NULL. A value
 * beyond the limit gets 0. Allocates nothing. */
MXK_API mxk_status mxk_swiglu_grad(const mxk_context *context, const mxk_tensor *x,
                                   const mxk_tensor *out_grad, const mxk_swiglu_params *params,
                                   const mxk_tensor *x_grad, const mxk_tensor *up_grad);

#endif
