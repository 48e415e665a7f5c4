#include "cpu/index_wide.h"

#include <stdalign.h>

#include "core/parallel.h"
#include "core/tensor.h"
#include "cpu/gather.h"

enum { PIECE_ELEMENTS = 4096, GRAIN_PIECES = 16 };

typedef struct conversion {
    const mxk_microkernels *kernels;
    const mxk_tensor *from, *to;
    mxk_plane narrow; /* one of those, as one line; the other is contiguous */
    bool widens;
} conversion;

static void convert_flat(const conversion *c, const uint8_t *source, uint8_t *target,
                         int64_t count) {
    const mxk_dtype from = c->from->dtype, to = c->to->dtype;
    if (mxk_is_float(from)) {
        c->kernels->convert(from, source, to, target, count);
        return;
    }
    for (; count > 0; count--, source += mxk_number_bytes(from), target += mxk_number_bytes(to))
        mxk_store_integer(to, target, (uint64_t)mxk_load_integer(from, source));
}

static void convert_pieces(void *argument, int64_t begin, int64_t end) {
    const conversion *c = argument;
    const bool dense = mxk_dims_are_dense(&c->narrow.columns);
    alignas(MXK_CACHE_LINE) uint8_t stage[PIECE_ELEMENTS * sizeof(int32_t)];
    for (int64_t at = begin * PIECE_ELEMENTS; begin < end; begin++, at += PIECE_ELEMENTS) {
        const mxk_area piece = {0, 1, at, mxk_min(PIECE_ELEMENTS, mxk_numel(c->to) - at)};
        const bool gathers = !dense && c->widens, scatters = !dense && !c->widens;
        if (gathers) mxk_gather(c->kernels, &c->narrow, piece, stage, sizeof stage);
        convert_flat(c,
                     gathers ? stage : (uint8_t *)c->from->data + mxk_bytes_of(at, c->from->dtype),
                     scatters ? stage : (uint8_t *)c->to->data + mxk_bytes_of(at, c->to->dtype),
                     piece.columns);
        if (scatters) mxk_scatter(c->kernels, &c->narrow, piece, stage, sizeof stage);
    }
}

static void convert(const mxk_context *context, const mxk_tensor *from, const mxk_tensor *to) {
    conversion c = {.kernels = mxk_microkernels_for(context->max_isa),
                    .from = from,
                    .to = to,
                    .widens = mxk_dtype_bits(from->dtype) < mxk_dtype_bits(to->dtype)};
    mxk_plane_init(&c.narrow, c.widens ? from : to, 0);
    mxk_parallel_for(context, mxk_div_up(mxk_numel(to), PIECE_ELEMENTS), GRAIN_PIECES,
                     convert_pieces, &c);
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
    const mxk_dtype dtype = mxk_is_float(values.dtype) ? MXK_F32 : MXK_I64;
    mxk_index_job *job = &wide->job;
    wide->sums = mxk_contiguous(NULL, dtype, narrow->out->rank, narrow->out->shape);
    wide->updates = mxk_contiguous(NULL, dtype, values.rank, values.shape);
    wide->bytes = lines_for(&wide->sums) + lines_for(&wide->updates);
    *job = *narrow;
    job->reduction.dtype = dtype;
    job->pitch = job->length > 1 ? wide->sums.strides[job->axis] : 1;
    follow(&job->views[MXK_LINES], &wide->sums);
    follow(&job->views[MXK_VALUES], &wide->updates);
}

void mxk_wide_begin(const mxk_context *context, const mxk_index_job *narrow, mxk_wide_put *wide,
                    uint8_t *memory) {
    const mxk_tensor values = mxk_without_repeats(&narrow->views[MXK_VALUES]);
    wide->job.views[MXK_LINES].data = wide->sums.data = memory;
    wide->job.views[MXK_VALUES].data = wide->updates.data = memory + lines_for(&wide->sums);
    convert(context, narrow->arr ? narrow->arr : narrow->out, &wide->sums);
    convert(context, &values, &wide->updates);
}

void mxk_wide_end(const mxk_context *context, const mxk_index_job *narrow,
                  const mxk_wide_put *wide) {
    convert(context, &wide->sums, narrow->out);
}
