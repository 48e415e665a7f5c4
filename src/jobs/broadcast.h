/* What mxk_broadcast_copy hands to a back end. */
#ifndef MXKIT_JOBS_BROADCAST_H
#define MXKIT_JOBS_BROADCAST_H

#include <mxkit/tensor.h>

#define MXK_OP_BROADCAST_COPY "broadcast_copy"

/* Checked views of one shape and dtype, which may be empty. */
typedef struct mxk_copy_job {
    const mxk_tensor *source, *target;
} mxk_copy_job;

#endif
