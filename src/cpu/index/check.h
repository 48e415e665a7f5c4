/* Looks at every index before a call writes anything. */
#ifndef MXKIT_CPU_INDEX_CHECK_H
#define MXKIT_CPU_INDEX_CHECK_H

#include <mxkit/context.h>

#include "jobs/indexing.h"

/* For a job that is not empty. The message names the first bad index in row-major order.
 * `wraps` says whether any is negative. */
mxk_status mxk_check_indices(const mxk_context *context, const mxk_index_job *job, bool *wraps);

#endif
