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
    const mxk_tensor *scales; /* NULL to fake it: the target then gets the decoded values */
    int axis;
    mxk_scale_grid grid;
    const void *global_scale; /* an f32, or NULL */
    void *global_scale_out;   /* likewise */
    bool global_on_host;      /* the first of those, wherever the rest is */
    /* As in mxk_mx_params. After the transform, the codec's dtype is f32. */
    bool hadamard, square_tiles;
    uint16_t hadamard_signs;
    uint64_t seed;
} mxk_mx_job;

typedef struct mxk_fake_quantize_job {
    mxk_mx_job quantize;   /* with no scales or global_scale_out; its target may be x itself */
    bool has_global_scale; /* which is to be computed if the job above has none */
} mxk_fake_quantize_job;

#endif
