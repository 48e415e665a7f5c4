/* The one path from arguments to a kernel. A direct call takes all of its steps at once:
 *
 *   start     name the op; the caller then sets `tensors` and `options`
 *   infer     check the inputs, and work out the outputs
 *   prepare   check the outputs, finish the job and pick a kernel, all without data
 *   run       check where the data lies, point the job at it, and call the kernel
 *
 * A call by name has a mapping set the arguments, and a plan keeps a launch that is prepared. */
#ifndef MXKIT_OPS_LAUNCH_H
#define MXKIT_OPS_LAUNCH_H

#include "core/operands.h"
#include "jobs/broadcast.h"
#include "jobs/indexing.h"
#include "jobs/norm.h"

/* The public parameters, at today's size. Their tensors are in the launch, and are not read here.
 */
typedef union mxk_options {
    struct {
        mxk_mx_params params;
        mxk_dtype out_dtype; /* when dequantising */
    } mx;
    struct {
        mxk_norm_params params; /* its quantiser is NULL, or one of the two below */
        mxk_static_quant_params static_quant;
        mxk_mx_params mx_quant;
    } norm;
    struct {
        mxk_put_params params; /* a take reads only its own two fields */
        bool wraps;            /* a negative index counts from the end, and is no error */
        mxk_arithmetic arithmetic;
    } index;
} mxk_options;

/* A kernel gets the address of this, which is also that of its op's job. */
typedef union mxk_job {
    mxk_mx_job mx;
    struct {
        mxk_norm_job norm;
        mxk_mx_job norm_mx;
    };
    mxk_index_job index;
    mxk_copy_job copy;
} mxk_job;

typedef struct mxk_launch mxk_launch;

typedef struct mxk_op {
    const char *name;
    const mxk_operand *operands;
    int operand_count;
    /* Sets `expected`, `key_dtype` and most of the job. It may ask whether an output is NULL, but
     * must not look at one. */
    mxk_status (*infer)(mxk_launch *launch);
    /* Whatever else needs no data, once the outputs are checked. May be NULL. */
    mxk_status (*resolve)(mxk_launch *launch);
    /* Points a job at `tensors`, which differ from those it was made for in their data alone. */
    void (*bind)(mxk_job *job, mxk_tensors tensors);
} mxk_op;

/* It points into itself, so it cannot be copied. */
struct mxk_launch {
    const mxk_op *op;
    const mxk_tensor *tensors[MXK_MAX_OPERANDS];
    mxk_options options;

    /* For each output that is given or required, a contiguous view with no data. */
    const mxk_tensor *expected[MXK_MAX_OPERANDS];
    mxk_tensor values, codes, scales, stats,
        scalar; /* room for those; any shape of 1 suits a scalar */
    mxk_dtype key_dtype;
    mxk_job job;

    mxk_footprint footprint;
    const mxk_kernel *kernel;
};

void mxk_launch_start(mxk_launch *launch, const mxk_op *op);

static inline mxk_status mxk_launch_infer(mxk_launch *launch) { return launch->op->infer(launch); }

mxk_status mxk_launch_prepare(mxk_launch *launch);

/* The rest are for a prepared launch, under a context that has been read. They leave it as it is,
 * so threads may share one. `tensors` are its own, or the same views of other data. */
size_t mxk_launch_scratch(const mxk_launch *launch, const mxk_context *context);
mxk_status mxk_launch_check(const mxk_launch *launch, const mxk_context *context,
                            mxk_tensors tensors);
mxk_status mxk_launch_run(const mxk_launch *launch, const mxk_context *context,
                          mxk_tensors tensors);

/* Every step, under the caller's own context. */
mxk_status mxk_launch_now(mxk_launch *launch, const mxk_context *given);

#endif
