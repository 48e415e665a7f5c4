/* Plans, for static graphs: a call by name that is checked, inferred and given its kernel once, and
 * then run on any buffers that have the same views. */
#ifndef MXKIT_PLAN_H
#define MXKIT_PLAN_H

#include <mxkit/call.h>

typedef struct mxk_plan mxk_plan;

/* Takes the arguments of mxk_call, whose tensors need no data, and keeps none of them. The plan
 * holds on to its kernel, even if a plug-in that is loaded later has another. */
MXK_API mxk_status mxk_plan_create(const char *op, const mxk_arg *args, int count, mxk_plan **plan);

/* The scratch_bytes that a run needs under this context, which is often 0. */
MXK_API mxk_status mxk_plan_scratch(const mxk_context *context, const mxk_plan *plan,
                                    size_t *bytes);

/* `data` has an address for each tensor in the plan's arguments, in their order, so a NULL tensor
 * keeps its place. To work in place, give an output the address of its input.
 *
 * What depends on the data is checked on each run: addresses, overlap, indices and global scales.
 * Any number of threads may run one plan at once, each with its own outputs and scratch. A run
 * allocates nothing if the context has the scratch that it needs. */
MXK_API mxk_status mxk_plan_run(const mxk_context *context, const mxk_plan *plan,
                                const void *const *data, int count);

/* Takes NULL. */
MXK_API void mxk_plan_destroy(mxk_plan *plan);

#endif
