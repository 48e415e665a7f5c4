/* The groups of a dual job, for a back end that has their values on the host. */
#ifndef MXKIT_JOBS_STEPS_GROUPS_H
#define MXKIT_JOBS_STEPS_GROUPS_H

#include <inttypes.h>

#include "core/status.h"
#include "formats/reduce.h"
#include "jobs/mx_dual.h"

static inline int64_t mxk_group_entry(const mxk_tensor *groups, int64_t index) {
    const int64_t offset = index * groups->strides[0] * mxk_number_bytes(groups->dtype);
    return mxk_load_integer(groups->dtype, (const uint8_t *)groups->data + offset);
}

/* Gives the rows that the groups cover. */
static inline mxk_status mxk_check_groups(const mxk_dual_job *job, int64_t height, int64_t *end) {
    const int64_t count = job->groups->shape[0];
    *end = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t entry = mxk_group_entry(job->groups, i);
        if (job->are_counts && (entry < 0 || entry > height - *end))
            return MXK_FAIL(MXK_ERROR_VALUE,
                            "group %" PRId64 " has %" PRId64
                            " rows; it must have from 0 to the %" PRId64 " that are left",
                            i, entry, height - *end);
        if (!job->are_counts && (entry < *end || entry > height))
            return MXK_FAIL(MXK_ERROR_VALUE,
                            "group %" PRId64 " ends at row %" PRId64 "; that must be from %" PRId64
                            ", where it starts, to %" PRId64,
                            i, entry, *end, height);
        *end = job->are_counts ? *end + entry : entry;
    }
    if (job->are_counts || *end == height) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE,
                    "the last group ends at row %" PRId64 ", but there are %" PRId64, *end, height);
}

/* Start from zeros. */
typedef struct mxk_group {
    int64_t top, bottom; /* its rows */
    int64_t first_block; /* its first row in the grid of the scales that run down */
} mxk_group;

/* Moves on to that group from the one before. Without groups, each matrix counts as one. */
static inline void mxk_enter_group(const mxk_dual_job *job, int64_t height, int64_t number,
                                   mxk_group *group) {
    const mxk_mx_job *first = mxk_first_of(job);
    const int64_t block = first->codec.block_size, top = group->bottom;
    const int64_t unit = job->groups && first->grid.layout == MXK_SCALE_LAYOUT_PAIRED ? 2 : 1;
    const int64_t entry = job->groups ? mxk_group_entry(job->groups, number) : top + height;
    if (job->groups && !job->are_counts)
        group->first_block = (top / (block * unit) + number) * unit;
    else
        group->first_block += mxk_round_up(mxk_div_up(top - group->top, block), unit);
    group->top = top;
    group->bottom = job->are_counts ? top + entry : entry;
}

#endif
