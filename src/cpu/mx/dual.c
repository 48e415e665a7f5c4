#include "cpu/mx/dual.h"

#include "core/machine.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "core/status.h"
#include "cpu/cpu.h"
#include "cpu/mx/quantize.h"
#include "cpu/mx/scales.h"
#include "jobs/steps/groups.h"

enum {
    LEAST_STRIP_ELEMENTS = 32 * 1024, /* to repay tiling it */
    THREAD_GRAIN_ELEMENTS = 128 * 1024,
};

/* The source is [matrices, height, width]. Without groups, each matrix counts as one. */
typedef struct schedule {
    const mxk_dual_job *job;
    const mxk_mx_job *first; /* of the two, which has the global scale */
    const mxk_row_maker *maker;
    mxk_context alone; /* for a strip, on the calling thread */
    int64_t rows, height, width, groups;
    int64_t strip_rows, strip_bytes, workers;
    uint8_t *scratch;
    float global;
    bool stream;
} schedule;

static schedule make_schedule(const mxk_context *context, const mxk_dual_job *job) {
    schedule s = {.job = job, .first = mxk_first_of(job)};
    const mxk_tensor *source = s.first->source;
    const int64_t elements = mxk_numel(source), block = s.first->codec.block_size;
    s.alone = *context;
    s.alone.threads = 1;
    s.height = source->shape[source->rank - 2];
    s.width = source->shape[source->rank - 1];
    if (!elements) return s;
    s.rows = elements / s.width;
    s.groups = job->groups ? job->groups->shape[0] : s.rows / s.height;
    s.strip_rows =
        mxk_min(mxk_round_up(mxk_div_up(LEAST_STRIP_ELEMENTS, s.width), block), s.height);
    s.strip_bytes =
        mxk_round_up(s.strip_rows * s.width * mxk_float_bytes(source->dtype), MXK_CACHE_LINE);
    s.workers = mxk_min(mxk_max(elements / THREAD_GRAIN_ELEMENTS, 1),
                        mxk_min(context->threads, mxk_div_up(s.rows, s.strip_rows)));
    s.stream = elements * (mxk_float_bytes(source->dtype) + 1) > mxk_cache_bytes();
    return s;
}

/* `first_scale` is the strip's, in the plain layout of the whole. */
static void quantize_strip_as(const schedule *s, const mxk_mx_job *whole, const mxk_tensor *values,
                              int64_t row, int64_t first_scale) {
    const bool is_down = whole == &s->job->down;
    const int64_t rows = values->shape[0];
    const mxk_dtype dtype = whole->target->dtype;
    const mxk_tensor target =
        mxk_matrix((uint8_t *)whole->target->data + row * s->width * mxk_dtype_bits(dtype) / 8,
                   dtype, rows, s->width);
    mxk_mx_job strip = *whole;
    strip.source = values;
    strip.target = &target;
    strip.axis = !is_down;
    strip.grid.outer = is_down ? 1 : rows;
    if (is_down) strip.grid.blocks = mxk_div_up(rows, whole->codec.block_size);
    mxk_tiling tiling;
    mxk_tiling_init(&tiling, &s->alone, &strip);
    tiling.grid = &whole->grid;
    tiling.first_scale = first_scale;
    tiling.stream = s->stream;
    mxk_quantize_tiles(&s->alone, &tiling, s->global);
}

static mxk_tensor strip_of(const mxk_tensor *source, int64_t row, int64_t rows) {
    const int last = source->rank - 1;
    mxk_plane plane;
    mxk_plane_init(&plane, source, last);
    const int64_t offset = mxk_plane_offset(&plane, row, 0);
    mxk_tensor strip = mxk_matrix((uint8_t *)source->data + offset * mxk_float_bytes(source->dtype),
                                  source->dtype, rows, source->shape[last]);
    strip.strides[0] = source->strides[last - 1];
    strip.strides[1] = source->strides[last];
    return strip;
}

/* `block` is the strip's first row in the grid of the scales that run down. */
static void quantize_strip(const schedule *s, int64_t row, int64_t rows, int64_t block,
                           uint8_t *room) {
    const mxk_dual_job *job = s->job;
    const mxk_tensor *source = s->first->source;
    const mxk_tensor values =
        s->maker ? mxk_matrix(room, source->dtype, rows, s->width) : strip_of(source, row, rows);
    if (s->maker) s->maker->make(s->maker->state, row, rows, room);
    if (job->along.target)
        quantize_strip_as(s, &job->along, &values, row, row * job->along.grid.blocks);
    if (job->down.target) quantize_strip_as(s, &job->down, &values, row, block * s->width);
}

/* A worker has an equal share of the rows, and takes each strip that starts among them. */
static void work(void *argument, int64_t worker, int64_t next_worker) {
    const schedule *s = argument;
    const int64_t share = mxk_div_up(s->rows, s->workers);
    const int64_t begin = worker * share, end = next_worker * share;
    const int64_t block = s->first->codec.block_size;
    uint8_t *room = s->maker ? s->scratch + worker * s->strip_bytes : NULL;

    mxk_group group = {0};
    for (int64_t number = 0; number < s->groups && group.bottom < end; number++) {
        mxk_enter_group(s->job, s->height, number, &group);
        int64_t row = group.top + mxk_round_up(mxk_max(begin - group.top, 0), s->strip_rows);
        for (; row < mxk_min(group.bottom, end); row += s->strip_rows)
            quantize_strip(s, row, mxk_min(s->strip_rows, group.bottom - row),
                           group.first_block + (row - group.top) / block, room);
    }
}

/* From the one of `rows` on, of an output that has as many. */
static void zero_rows(const mxk_tensor *output, int64_t first, int64_t rows) {
    const size_t bytes = mxk_nbytes(output) / (size_t)rows;
    memset((uint8_t *)output->data + (size_t)first * bytes, 0, (size_t)(rows - first) * bytes);
}

/* All that no strip writes. Only the first `covered` rows have strips. */
static void zero_gaps(const mxk_context *context, const schedule *s, int64_t covered) {
    const mxk_dual_job *job = s->job;
    if (job->along.target) {
        mxk_mx_job along = job->along;
        along.grid.outer = covered;
        mxk_zero_scale_padding(context, &along);
    }
    if (job->down.target && job->groups) zero_rows(job->down.scales, 0, 1);
    if (job->down.target && !job->groups) mxk_zero_scale_padding(context, &job->down);
    if (!job->zeroes_rest || s->rows == 0) return;
    zero_rows(s->first->target, covered, s->rows);
    if (job->along.target) zero_rows(job->along.scales, covered, s->rows);
}

mxk_status mxk_quantize_strips(const mxk_context *context, const mxk_dual_job *job,
                               const mxk_row_maker *maker) {
    schedule s = make_schedule(context, job);
    int64_t covered = s.rows;
    mxk_scratch scratch;
    if (job->groups) MXK_TRY(mxk_check_groups(job, s.height, &covered));
    MXK_TRY(mxk_scratch_acquire(context, maker ? s.workers * s.strip_bytes : 0, &scratch));
    const mxk_status status = mxk_settle_global_scale(context, s.first, &s.global);
    if (status == MXK_OK && s.width) { /* with no rows, groups still have their room for scales */
        s.maker = maker;
        s.scratch = scratch.data;
        if (s.rows || job->groups) zero_gaps(context, &s, covered);
        if (s.rows) mxk_parallel_for(context, s.workers, 1, work, &s);
    }
    mxk_scratch_release(&scratch);
    return status;
}

size_t mxk_made_strips_scratch(const mxk_context *context, const mxk_dual_job *job) {
    const schedule s = make_schedule(context, job);
    return mxk_scratch_need(s.workers * s.strip_bytes);
}

mxk_status mxk_cpu_mx_quantize_dual(const mxk_context *context, const void *job) {
    return mxk_quantize_strips(context, job, NULL);
}
