/* What the ops that quantise a matrix down its columns hand to a back end. Everything in a job has
 * been checked, except the values of the groups and of the global scale. */
#ifndef MXKIT_JOBS_MX_DUAL_H
#define MXKIT_JOBS_MX_DUAL_H

#include "jobs/mx.h"

#define MXK_OP_MX_QUANTIZE_DUAL "mx_quantize_dual"
#define MXK_OP_MX_QUANTIZE_GROUPS "mx_quantize_groups"

typedef struct mxk_dual_job {
    /* Along the last axis and along the one before, of the same source. One that is left out has no
     * target. With groups, the grid of the second has room for all of them. */
    mxk_mx_job along, down;
    const mxk_tensor *groups; /* each one's end, or NULL */
    /* They are counts of rows instead, as in CANN's SwigluMxQuant. Then each group's scales follow
     * the last one's, and the rows past all groups are not written, or else are zeros. */
    bool are_counts, zeroes_rest;
} mxk_dual_job;

/* The one that has the global scale. */
static inline const mxk_mx_job *mxk_first_of(const mxk_dual_job *job) {
    return job->along.target ? &job->along : &job->down;
}

#endif
