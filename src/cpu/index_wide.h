/* A put that is reduced in a wider dtype: the same job, on wide copies in scratch. */
#ifndef MXKIT_CPU_INDEX_WIDE_H
#define MXKIT_CPU_INDEX_WIDE_H

#include <mxkit/context.h>

#include "jobs/indexing.h"

/* The copies are contiguous, and that of the values leaves out what they repeat. */
typedef struct mxk_wide_put {
    mxk_index_job job;
    mxk_tensor sums, updates;
    int64_t bytes; /* for both, in whole cache lines */
} mxk_wide_put;

/* For a job that is not empty. Needs no data. */
void mxk_wide_plan(const mxk_index_job *narrow, mxk_wide_put *wide);

/* Fills the copies, in `memory`, after which wide->job can run. */
void mxk_wide_begin(const mxk_context *context, const mxk_index_job *narrow, mxk_wide_put *wide,
                    uint8_t *memory);

/* Rounds the result into narrow->out. */
void mxk_wide_end(const mxk_context *context, const mxk_index_job *narrow,
                  const mxk_wide_put *wide);

#endif
