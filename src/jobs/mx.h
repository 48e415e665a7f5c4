/* What the MX ops hand to a back end. Everything in a job has been checked, except the value of
 * the global scale. */
#ifndef MXKIT_JOBS_MX_H
#define MXKIT_JOBS_MX_H

#include "formats/mx.h"
#include "formats/scale_layout.h"

#define MXK_OP_MX_QUANTIZE "mx_quantize"
#define MXK_OP_MX_DEQUANTIZE "mx_dequantize"
#define MXK_OP_MX_FAKE_QUANTIZE "mx_fake_quantize"

typedef struct mxk_mx_job {
    mxk_mx_codec codec; /* with a global scale of 1 */
    /* x and data when quantising, data and out when dequantising. They have one shape, which may
     * be empty, and the target is contiguous. */
    const mxk_tensor *source, *target;
    const mxk_tensor *scales;
    int axis;
    mxk_scale_grid grid;
    const void *global_scale; /* an f32, or NULL */
    void *global_scale_out;   /* likewise */
    bool global_on_host;      /* the first of those, wherever the rest is */
} mxk_mx_job;

typedef struct mxk_fake_quantize_job {
    mxk_mx_job quantize;      /* of x, with no target, scales or global_scale_out */
    mxk_tensor codes, scales; /* what those would be, with no data */
    bool has_global_scale;    /* which is to be computed if the job above has none */
    const mxk_tensor *out;    /* contiguous, and perhaps x itself */
} mxk_fake_quantize_job;

#endif
