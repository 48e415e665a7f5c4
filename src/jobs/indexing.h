/* What puts, takes and their backward passes hand to a back end. Everything in a job has been
 * checked, except the values of the indices. */
#ifndef MXKIT_JOBS_INDEXING_H
#define MXKIT_JOBS_INDEXING_H

#include "formats/accumulator.h"
#include "formats/shares.h"

#define MXK_OP_PUT_ALONG_AXIS "put_along_axis"
#define MXK_OP_TAKE_ALONG_AXIS "take_along_axis"
#define MXK_OP_PUT_ALONG_AXIS_GRAD "put_along_axis_grad"
#define MXK_OP_TAKE_ALONG_AXIS_GRAD "take_along_axis_grad"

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

/* Sets the lines, in a tensor that has arr's shape, once the axis and the indices are set. */
static inline void mxk_shape_lines(const mxk_tensor *tensor, mxk_index_job *job) {
    mxk_tensor *lines = &job->views[MXK_LINES];
    job->length = tensor->shape[job->axis];
    job->pitch = job->length > 1 ? tensor->strides[job->axis] : 1;
    *lines = *tensor;
    lines->shape[job->axis] = 1;
    for (int d = 0; d < lines->rank; d++) {
        if (lines->shape[d] == 1) lines->strides[d] = 0;
        lines->shape[d] = job->views[MXK_INDICES].shape[d];
    }
}

typedef struct mxk_index_grad_job {
    mxk_index_job forward; /* without its lines, arr and out, nor the values of a take */
    const mxk_tensor *arr, *out_grad;
    /* Contiguous, and for a put either may be NULL. The second has the caller's shape of the
     * values, which may repeat to fill that of the updates, or have it as a corner. */
    const mxk_tensor *arr_grad, *values_grad;
    mxk_gradient_quirks quirks;
} mxk_index_grad_job;

#endif
