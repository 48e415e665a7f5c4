/* From a caller's context to the one that kernels run under. */
#ifndef MXKIT_CORE_CONTEXT_H
#define MXKIT_CORE_CONTEXT_H

#include <mxkit/context.h>

/* Checks `given`, which may be NULL, and resolves its thread count and tier. Every function below
 * the ops takes a context that has been through this. */
mxk_status mxk_context_read(const mxk_context *given, mxk_context *resolved);

#endif
