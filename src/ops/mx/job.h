/* From arguments to an MX job, for each op that quantises or dequantises. */
#ifndef MXKIT_OPS_MX_JOB_H
#define MXKIT_OPS_MX_JOB_H

#include "ops/launch.h"

/* Starts `job` for unquantised values of `dtype`, in the shape of `source`. Infers launch->scales.
 */
mxk_status mxk_mx_infer(mxk_launch *launch, const mxk_mx_params *params, const mxk_tensor *source,
                        mxk_dtype dtype, mxk_mx_job *job);

/* Checks the global scale at that operand, and expects a scalar at the next. Either may be absent.
 * `params` is NULL for a launch without MX. */
mxk_status mxk_mx_infer_global(mxk_launch *launch, const mxk_mx_params *params, int operand);

/* `scales` is that operand of the op, which the two global scales follow. */
void mxk_mx_bind(mxk_mx_job *job, const mxk_tensor *target, mxk_tensors scales);

#endif
