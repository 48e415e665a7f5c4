/* One task's way through a plan. */
#ifndef MXKIT_CPU_INDEX_WALK_H
#define MXKIT_CPU_INDEX_WALK_H

#include "cpu/index/plan.h"

/* With all of the plan's scratch. `wraps` says whether any index is negative. */
void mxk_index_walk(const mxk_index_plan *plan, int task, bool wraps, uint8_t *scratch);

#endif
