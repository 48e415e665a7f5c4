/* Plans, for a caller that has a mapping under way. */
#ifndef MXKIT_CALL_PLAN_H
#define MXKIT_CALL_PLAN_H

#include <mxkit/plan.h>

#include "call/mapping.h"

/* Makes a plan and runs it once, on the data of the arguments, under a context that has been read.
 */
mxk_status mxk_run_steps(mxk_mapping *mapping, const mxk_context *context);

#endif
