/* From arguments to an MX job, for each op that quantises or dequantises. */
#ifndef MXKIT_OPS_MX_CALL_H
#define MXKIT_OPS_MX_CALL_H

#include "jobs/mx.h"

typedef struct mxk_mx_call {
    mxk_mx_params params;
    mxk_tensor target, scales; /* as inferred */
    mxk_mx_job job;
} mxk_mx_call;

/* Infers the shapes, which are the same in both directions, from call->params and `source`. */
mxk_status mxk_mx_infer(mxk_mx_call *call, const char *name, const mxk_tensor *source,
                        mxk_dtype target_dtype);

/* Checks the views of the global scales, and completes the job. */
mxk_status mxk_mx_bind(mxk_mx_call *call, const mxk_tensor *source, const mxk_tensor *target,
                       const mxk_tensor *scales);

#endif
