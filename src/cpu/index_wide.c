#include "cpu/index_wide.h"

#include <stdalign.h>

#include "core/parallel.h"
#include "core/tensor.h"
#include "cpu/gather.h"

enum { PIECE_ELEMENTS = 4096, GRAIN_PIECES = 16 };

typedef struct conversion {
    const mxk_microkernels *kernels;
    mxk_plane narrow; /* as one line */
    mxk_dtype dtype;
    uint8_t *wide;
    int64_t count;
    bool widens;
} conversion;

static void convert_pieces(void *argument, int64_t begin, int64_t end) {
    const conversion *c = argument;
    const bool dense = mxk_dims_are_dense(&c->narrow.columns);
    alignas(MXK_CACHE_LINE) uint8_t stage[2 * PIECE_ELEMENTS];
    for (int64_t at = begin * PIECE_ELEMENTS; begin < end; begin++, at += PIECE_ELEMENTS) {
        const mxk_area piece = {0, 1, at, mxk_min(PIECE_ELEMENTS, c->count - at)};
        uint8_t *narrow = dense ? c->narrow.data + 2 * at : stage, *wide = c->wide + 4 * at;
        if (c->widens) {
            if (!dense) mxk_gather(c->kernels, &c->narrow, piece, stage, sizeof stage);
            c->kernels->convert(c->dtype, narrow, MXK_F32, wide, piece.columns);
        } else {
            c->kernels->convert(MXK_F32, wide, c->dtype, narrow, piece.columns);
            if (!dense) mxk_scatter(c->kernels, &c->narrow, piece, stage, sizeof stage);
        }
    }
}

static void convert(const mxk_context *context, const mxk_tensor *narrow, const mxk_tensor *wide,
                    bool widens) {
    conversion c = {.kernels = mxk_microkernels_for(context->max_isa),
                    .dtype = narrow->dtype,
                    .wide = wide->data,
                    .count = mxk_numel(wide),
                    .widens = widens};
    mxk_plane_init(&c.narrow, narrow, 0);
    mxk_parallel_for(context, mxk_div_up(c.count, PIECE_ELEMENTS), GRAIN_PIECES, convert_pieces,
                     &c);
}

/* Moves a view onto a copy, in which it repeats where it did before. */
static void follow(mxk_tensor *view, const mxk_tensor *copy) {
    view->dtype = copy->dtype;
    for (int d = 0; d < view->rank; d++) view->strides[d] = view->strides[d] ? copy->strides[d] : 0;
}

static int64_t lines_for(const mxk_tensor *copy) {
    return mxk_round_up((int64_t)mxk_nbytes(copy), MXK_CACHE_LINE);
}

void mxk_wide_plan(const mxk_index_job *narrow, mxk_wide_put *wide) {
    const mxk_tensor values = mxk_without_repeats(&narrow->views[MXK_VALUES]);
    mxk_index_job *job = &wide->job;
    wide->sums = mxk_contiguous(NULL, MXK_F32, narrow->out->rank, narrow->out->shape);
    wide->updates = mxk_contiguous(NULL, MXK_F32, values.rank, values.shape);
    wide->bytes = lines_for(&wide->sums) + lines_for(&wide->updates);
    *job = *narrow;
    job->reduction.dtype = MXK_F32;
    job->pitch = job->length > 1 ? wide->sums.strides[job->axis] : 1;
    follow(&job->views[MXK_LINES], &wide->sums);
    follow(&job->views[MXK_VALUES], &wide->updates);
}

void mxk_wide_begin(const mxk_context *context, const mxk_index_job *narrow, mxk_wide_put *wide,
                    uint8_t *memory) {
    const mxk_tensor values = mxk_without_repeats(&narrow->views[MXK_VALUES]);
    wide->job.views[MXK_LINES].data = wide->sums.data = memory;
    wide->job.views[MXK_VALUES].data = wide->updates.data = memory + lines_for(&wide->sums);
    convert(context, narrow->arr ? narrow->arr : narrow->out, &wide->sums, true);
    convert(context, &values, &wide->updates, true);
}

void mxk_wide_end(const mxk_context *context, const mxk_index_job *narrow,
                  const mxk_wide_put *wide) {
    convert(context, narrow->out, &wide->sums, false);
}
