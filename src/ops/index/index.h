/* Puts and takes, as ops. */
#ifndef MXKIT_OPS_INDEX_INDEX_H
#define MXKIT_OPS_INDEX_INDEX_H

#include "jobs/indexing.h"
#include "ops/launch.h"

extern const mxk_op mxk_op_put_along_axis, mxk_op_take_along_axis;

enum { MXK_INDEX_ARR, MXK_INDEX_OUT, MXK_INDEX_INDICES, MXK_INDEX_VALUES };

typedef struct mxk_index_options {
    mxk_put_params params; /* a take reads only its axis and `broadcast` */
    /* These are for other libraries' ops. */
    bool wraps; /* a negative index counts from the end, and is no error */
    mxk_arithmetic arithmetic;
} mxk_index_options;

/* Ours, which are also Paddle's. */
extern const mxk_choices mxk_reduce_choices;

#endif
