/* Between a norm's two passes: from each row's totals to its map, and to mean and inv_std. */
#ifndef MXKIT_CPU_NORM_STATS_H
#define MXKIT_CPU_NORM_STATS_H

#include "cpu/norm/batch.h"

/* Returns whether the second pass must be careful for the sake of some row. */
bool mxk_batch_finalize_stats(mxk_batch *batch, const mxk_row_totals *totals, mxk_row_map *maps);

/* Instead of that, for a job that ends with its sum: gives each NaN in it the usual bits. */
void mxk_batch_mend(const mxk_batch *batch, const mxk_row_totals *totals);

#endif
