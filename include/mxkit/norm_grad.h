/* The backward pass of the norms in mxkit/norm.h, in one pass over memory. Roundings count as the
 * identity. With n the normalised row, and each mean taken along it:
 *
 *   u      = out_grad * (weight + weight_offset)
 *   x_grad = inv_std * (u - mean(u) - n * mean(u * n)) + residual_out_grad
 *
 * RMSNorm has no mean(u). The results are the same on every tier and at every thread count. */
#ifndef MXKIT_NORM_GRAD_H
#define MXKIT_NORM_GRAD_H

#include <mxkit/context.h>
#include <mxkit/export.h>
#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* Start from MXK_NORM_GRAD_PARAMS. Every pointer but those to the statistics may be NULL. */
typedef struct mxk_norm_grad_params {
    size_t size;
    /* As they were in the forward pass. RMSNorm has no mean. */
    int32_t begin_axis;
    float residual_alpha, weight_offset;
    const mxk_tensor *weight, *mean, *inv_std;

    const mxk_tensor *residual_out_grad; /* with the dtype and shape of h */

    const mxk_tensor *residual_grad; /* receives residual_alpha * x_grad */
    /* Each receives a sum over the rows, as one dimension of f32. */
    const mxk_tensor *bias_grad, *weight_grad, *norm_bias_grad;
} mxk_norm_grad_params;

#define MXK_NORM_GRAD_PARAMS \
    { sizeof(mxk_norm_grad_params), -1, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }

/* `h` is what was normalised: residual_out, or x if nothing was added to that. `out_grad` and
 * `x_grad` have its dtype and shape. Inputs may have any strides. Outputs must be contiguous, and
 * lie outside the address range of every other tensor. */
MXK_API mxk_status mxk_rms_norm_grad(const mxk_context *context, const mxk_tensor *h,
                                     const mxk_tensor *out_grad, const mxk_norm_grad_params *params,
                                     const mxk_tensor *x_grad);
MXK_API mxk_status mxk_layer_norm_grad(const mxk_context *context, const mxk_tensor *h,
                                       const mxk_tensor *out_grad,
                                       const mxk_norm_grad_params *params,
                                       const mxk_tensor *x_grad);

/* The bytes of scratch that the same call takes from its context, or else from the heap. */
MXK_API mxk_status mxk_rms_norm_grad_scratch(const mxk_context *context, const mxk_tensor *h,
                                             const mxk_tensor *out_grad,
                                             const mxk_norm_grad_params *params,
                                             const mxk_tensor *x_grad, size_t *bytes);
MXK_API mxk_status mxk_layer_norm_grad_scratch(const mxk_context *context, const mxk_tensor *h,
                                               const mxk_tensor *out_grad,
                                               const mxk_norm_grad_params *params,
                                               const mxk_tensor *x_grad, size_t *bytes);

#endif
