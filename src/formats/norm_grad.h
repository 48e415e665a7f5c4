/* The norms' backward pass for one row, as mxkit/norm_grad.h defines it. */
#ifndef MXKIT_FORMATS_NORM_GRAD_H
#define MXKIT_FORMATS_NORM_GRAD_H

#include "formats/norm.h"

/* A CPU sums in the order of formats/norm.h, with chunks of MXK_LONGEST_CHUNK. RMSNorm has only
 * the first. */
typedef struct mxk_grad_totals {
    double product, u, n; /* of u * n, and of each alone */
} mxk_grad_totals;

/* The means that the second pass takes out. That of n would be 0, but the row's mean was rounded.
 */
typedef struct mxk_grad_means {
    float product, u, n;
} mxk_grad_means;

/* `share` is 1 over the width. */
MXK_SHARED mxk_grad_means mxk_grad_means_of(mxk_grad_totals totals, double share) {
    const double u = totals.u * share, n = totals.n * share;
    const mxk_grad_means means = {(float)(totals.product * share - n * u), (float)u, (float)n};
    return means;
}

#endif
