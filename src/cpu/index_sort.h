/* A put of whole rows into a single line, in the order of their targets.
 *
 * Each target row is then fetched once, and belongs to one thread. The sort is stable, so its
 * updates still come in their order. */
#ifndef MXKIT_CPU_INDEX_SORT_H
#define MXKIT_CPU_INDEX_SORT_H

#include "cpu/index_plan.h"

/* For a plan that `sorts`, with all of its scratch. The first runs before any task. */
void mxk_index_sort(const mxk_index_plan *plan, uint8_t *scratch);
void mxk_index_put_sorted(const mxk_index_plan *plan, int task, uint8_t *scratch);

#endif
