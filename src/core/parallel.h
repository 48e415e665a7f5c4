/* The one place that knows about threads. */
#ifndef MXKIT_CORE_PARALLEL_H
#define MXKIT_CORE_PARALLEL_H

#include <mxkit/context.h>

typedef void mxk_range_fn(void *argument, int64_t begin, int64_t end);

/* Cuts [0, count) into at most context->threads ranges of at least `grain`, and runs `body` on
 * each, in the default floating-point environment. */
void mxk_parallel_for(const mxk_context *context, int64_t count, int64_t grain, mxk_range_fn *body,
                      void *argument);

int mxk_default_threads(void);

/* The most threads that the library's own scheduler will run. */
int mxk_thread_limit(void);

#endif
