/* What SwiGLU hands to a back end. Everything in a job has been checked, except the values of the
 * groups and of the global scale. */
#ifndef MXKIT_JOBS_SWIGLU_H
#define MXKIT_JOBS_SWIGLU_H

#include "formats/gating.h"
#include "jobs/mx_dual.h"

#define MXK_OP_SWIGLU "swiglu"
#define MXK_OP_SWIGLU_GRAD "swiglu_grad"

typedef struct mxk_swiglu_job {
    mxk_gating gating;        /* its axis counts from the start */
    const mxk_tensor *x, *up; /* the second may be NULL */
    const mxk_tensor *out;
    mxk_norm_recipe codes; /* the static quantiser, as that of a norm which changes nothing */
    mxk_dual_job mx;       /* its source is a contiguous view of y, with no data */
} mxk_swiglu_job;

typedef struct mxk_swiglu_grad_job {
    mxk_gating gating;
    const mxk_tensor *x, *up, *out_grad, *x_grad, *up_grad;
} mxk_swiglu_grad_job;

/* Views of both operands, or of their gradients, in the shape of y. */
static inline void mxk_split_operands(const mxk_gating *gating, const mxk_tensor *x,
                                      const mxk_tensor *up, mxk_tensor views[2]) {
    views[0] = *x;
    views[1] = up ? *up : *x;
    if (up) return;
    const int axis = gating->split_axis;
    const int64_t half = x->shape[axis] / 2;
    const int64_t apart = (gating->interleaved ? 1 : half) * x->strides[axis];
    for (int i = 0; i < 2; i++) {
        views[i].shape[axis] = half;
        views[i].strides[axis] *= gating->interleaved && half > 1 ? 2 : 1;
    }
    views[gating->gate_first].data = (uint8_t *)x->data + apart * mxk_float_bytes(x->dtype);
}

#endif
