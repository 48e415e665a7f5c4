/* What put_along_axis and take_along_axis hand to a back end. Everything in a job has been checked,
 * except the values of the indices. */
#ifndef MXKIT_JOBS_INDEXING_H
#define MXKIT_JOBS_INDEXING_H

#include "formats/accumulator.h"

#define MXK_OP_PUT_ALONG_AXIS "put_along_axis"
#define MXK_OP_TAKE_ALONG_AXIS "take_along_axis"

/* A line is the elements along the axis that one index chooses among. */
enum {
    MXK_LINES,   /* where each starts, in a put's out or a take's arr: stride 0 along the axis */
    MXK_INDICES, /* int32 or int64 */
    MXK_VALUES,  /* a put's values, which may be one number on the CPU, or a take's out */
    MXK_INDEX_VIEWS
};

typedef struct mxk_index_job {
    mxk_tensor views[MXK_INDEX_VIEWS]; /* of one shape, which may be empty */
    int axis;
    int64_t length, pitch; /* the size and the stride of a line */
    bool wraps;            /* a negative index counts from the end, and is no error */
    bool puts;

    /* For a put. `out` starts as a copy of arr, which is NULL in place. After that copy, only
     * elements that an index names may be stored. */
    const mxk_tensor *arr, *out;
    mxk_reduction reduction;
    bool ordered; /* else the updates may come in any order */
} mxk_index_job;

#endif
