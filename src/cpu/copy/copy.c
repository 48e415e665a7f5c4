/* The driver of mxk_broadcast_copy, which also starts a put that is not in place. */
#include <stdalign.h>
#include <stdlib.h>

#include "core/machine.h"
#include "core/parallel.h"
#include "cpu/copy/grid.h"
#include "cpu/cpu.h"
#include "jobs/broadcast.h"

enum { TARGET, SOURCE };

enum {
    BOX_BYTES = 16384,
    TRANSPOSED_WIDTH = 64, /* elements; a box then takes whole cache lines of both views */
    GRAIN_BYTES = 256 * 1024,
};

typedef struct copy_schedule {
    const mxk_microkernels *kernels;
    const mxk_copy_job *job;
    mxk_grid grid;
    int size;
    bool stream;
} copy_schedule;

/* The end of a box, held back so that its cache line is written once, whole, with the next box. */
typedef struct carry {
    uint8_t bytes[MXK_CACHE_LINE], *target;
    int64_t count;
} carry;

static void flush(const mxk_microkernels *kernels, carry *held) {
    if (held->count) kernels->stream(held->target, held->bytes, held->count, 0);
    held->count = 0;
}

static void stream_box(const mxk_microkernels *kernels, carry *held, uint8_t *target,
                       const uint8_t *flat, int64_t bytes, int64_t next) {
    int64_t head = 0;
    if (held->count && held->target + held->count == target) {
        head = mxk_min(MXK_CACHE_LINE - held->count, bytes);
        memcpy(held->bytes + held->count, flat, (size_t)head);
        held->count += head;
    }
    flush(kernels, held);
    const int64_t tail =
        mxk_min((int64_t)((uintptr_t)(target + bytes) % MXK_CACHE_LINE), bytes - head);
    kernels->stream(target + head, flat + head, bytes - head - tail, next);
    memcpy(held->bytes, flat + bytes - tail, (size_t)tail);
    held->target = target + bytes - tail;
    held->count = tail;
}

/* Only flat memory can stream, so any other source passes through a buffer. A box that repeats
 * the one before it is there already. */
static void copy_boxes(void *argument, int64_t begin, int64_t end) {
    const copy_schedule *schedule = argument;
    const mxk_dims *to = &schedule->grid.dims[TARGET], *from = &schedule->grid.dims[SOURCE];
    alignas(MXK_CACHE_LINE) uint8_t buffer[BOX_BYTES];
    const uint8_t *flat = buffer, *flattened = NULL;
    int64_t flat_count = 0;
    carry held = {.count = 0};
    mxk_box box;
    mxk_box_seek(&schedule->grid, begin, &box);
    for (; begin < end; begin++, mxk_box_next(&schedule->grid, &box)) {
        const uint8_t *source =
            (uint8_t *)schedule->job->source->data + box.offset[SOURCE] * schedule->size;
        uint8_t *target =
            (uint8_t *)schedule->job->target->data + box.offset[TARGET] * schedule->size;
        if (!schedule->stream) {
            mxk_box_copy(schedule->kernels, box.extent, schedule->size, source, from, target, to);
            continue;
        }
        const int64_t count = mxk_box_count(box.extent, to);
        if (source != flattened || count > flat_count) {
            flat = mxk_box_flatten(schedule->kernels, box.extent, schedule->size, source, from,
                                   buffer);
            flattened = source;
            flat_count = count;
        }
        const int64_t step = mxk_grid_step(&schedule->grid, 0, SOURCE) * schedule->size;
        stream_box(schedule->kernels, &held, target, flat, count * schedule->size,
                   (int64_t)((uintptr_t)source - (uintptr_t)flat) + step);
    }
    flush(schedule->kernels, &held);
    if (schedule->stream) mxk_finish_streaming();
}

/* If the source runs across the target's rows, makes that the second dimension. */
static bool arrange_transpose(mxk_grid *grid) {
    const mxk_dims *from = &grid->dims[SOURCE];
    for (int d = 1; llabs(from->stride[0]) > 1 && d < from->rank; d++) {
        if (from->stride[d] != 1) continue;
        mxk_grid_move(grid, d, 1);
        return true;
    }
    return false;
}

mxk_status mxk_cpu_copy(const mxk_context *context, const void *job) {
    const mxk_copy_job *copy = job;
    const int64_t count = mxk_numel(copy->target);
    if (count == 0) return MXK_OK;
    copy_schedule schedule = {.kernels = mxk_microkernels_for(context->max_isa),
                              .job = copy,
                              .size = mxk_dtype_bits(copy->target->dtype) / 8};
    mxk_grid *grid = &schedule.grid;
    mxk_grid_follow(grid, (mxk_tensor[]){[TARGET] = *copy->target, [SOURCE] = *copy->source}, 2);

    const int64_t budget = BOX_BYTES / schedule.size;
    const bool transposes = arrange_transpose(grid);
    mxk_grid_cut(grid, budget, transposes ? TRANSPOSED_WIDTH : budget, ~0U, 0);
    schedule.stream = !transposes && count * schedule.size > mxk_cache_bytes() &&
                      mxk_box_is_flat(grid->extent, &grid->dims[TARGET]);
    const int64_t box_bytes = mxk_box_count(grid->extent, grid->dims) * schedule.size;
    mxk_parallel_for(context, mxk_grid_count(grid, ~0U), GRAIN_BYTES / box_bytes, copy_boxes,
                     &schedule);
    return MXK_OK;
}
