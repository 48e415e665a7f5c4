/* What the micro-kernels of the norms' backward pass are given: one row, which a first pass sums
 * and a second, from the cache, turns into gradients. */
#ifndef MXKIT_CPU_NORM_GRAD_KERNELS_H
#define MXKIT_CPU_NORM_GRAD_KERNELS_H

#include "core/common.h"
#include "formats/norm_grad.h"

/* A NaN among its floats has no low bits set, so that it stays one when it is rounded to bf16. */
typedef struct mxk_grad_row {
    mxk_dtype dtype;
    bool centres; /* LayerNorm */
    bool stream;  /* the results are to go around the cache */
    float mean, inv_std, alpha;
    const uint8_t *h, *out_grad, *residual_out_grad; /* the last may be NULL, */
    uint8_t *x_grad, *residual_grad;                 /* and so may this one */
    const uint8_t *upcoming[2];                      /* rows to prefetch */
    /* A float for each column, at mxk_grad_position. Each that gets a sum may be NULL. */
    const float *factors; /* the weight, with its offset */
    float *bias_sums, *weight_sums, *norm_bias_sums;
} mxk_grad_row;

/* Vectors widen the even elements of some bf16 apart from the odd ones, so within each `group` the
 * even columns come first. A group of 2 leaves all in their order. */
static inline int64_t mxk_grad_position(int64_t column, int group) {
    const int64_t within = column & (group - 1);
    return column - within + (within >> 1) + (within & 1) * (group >> 1);
}

#endif
