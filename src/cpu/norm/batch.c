#include "cpu/norm/batch.h"

#include "core/common.h"

static const mxk_rows ABSENT = {NULL, 0};

/* An area where it lies, unless the tensor is absent or its rows are not dense. */
static mxk_rows direct(const mxk_plane *plane, mxk_area area) {
    if (!plane->data || !mxk_dims_are_dense(&plane->columns)) return ABSENT;
    const int size = plane->bits / 8;
    return (mxk_rows){plane->data +
                          (mxk_dims_offset(&plane->lines, area.line) + area.column) * size,
                      plane->lines.stride[0] * size};
}

mxk_rows mxk_read_rows(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                       void *stage) {
    if (!plane->data || mxk_dims_are_dense(&plane->columns)) return direct(plane, area);
    const mxk_rows staged = {stage, area.columns * plane->bits / 8};
    mxk_gather(kernels, plane, area, staged.data, staged.pitch);
    return staged;
}

static mxk_parameter read_parameter(mxk_batch *batch, const mxk_plane *plane, mxk_area piece,
                                    int stage) {
    const mxk_norm_plan *plan = batch->plan;
    if (!plane->data) return (mxk_parameter){NULL, MXK_F32};
    const mxk_area area = {0, 1, piece.column, piece.columns};
    return (mxk_parameter){
        mxk_read_rows(plan->kernels, plane, area, batch->parameter_stages[stage]).data,
        plane->bits == 32 ? MXK_F32 : plan->job->recipe.dtype};
}

static mxk_rows staged(mxk_batch *batch, mxk_area piece) {
    return (mxk_rows){batch->stage, piece.columns * batch->plan->x.bits / 8};
}

static bool is_in_pieces(const mxk_norm_plan *plan) { return plan->piece_width < plan->job->width; }

/* Where the next batch starts, if it is spaced like this one. Failing that, somewhere harmless. */
static mxk_rows next_batch(mxk_batch *batch, const mxk_plane *plane) {
    const mxk_rows own = direct(plane, (mxk_area){.line = batch->first});
    const bool is_last = batch->first + batch->rows == batch->plan->job->rows;
    if (!own.data || is_last) return (mxk_rows){batch->stage, 0};
    return (mxk_rows){mxk_row(own, batch->rows), own.pitch};
}

/* From DRAM, loads are what waits; an MX quantiser then prefetches the residual. From the
 * last-level cache the hardware keeps up with loads, and it is stores that wait for their lines. */
static mxk_upcoming choose_upcoming(mxk_batch *batch) {
    const mxk_norm_plan *plan = batch->plan;
    if (!plan->stream)
        return (mxk_upcoming){
            {next_batch(batch, &plan->out), next_batch(batch, &plan->residual_out)}};
    const mxk_rows x = next_batch(batch, &plan->x);
    return (mxk_upcoming){{x, plan->job->mx ? x : next_batch(batch, &plan->residual)}};
}

static mxk_upcoming upcoming(const mxk_batch *batch, int64_t column) {
    mxk_upcoming next = batch->upcoming;
    for (int i = 0; i < 2; i++)
        next.streams[i].data =
            mxk_row((mxk_rows){next.streams[i].data, batch->plan->x.bits / 8}, column);
    return next;
}

/* The kernels stream only what is whole cache lines in each row. Other rows that follow one another
 * are streamed from the stage, as one run. */
static bool is_ragged(mxk_rows target, mxk_area piece, int bits) {
    const int64_t bytes = piece.columns * bits / 8;
    return target.pitch == bytes && bytes % MXK_CACHE_LINE;
}

static void stream_rows(const mxk_norm_plan *plan, mxk_rows target, mxk_rows source, int64_t rows) {
    plan->kernels->stream(target.data, source.data, rows * target.pitch, 0);
}

/* Forms a piece of h and says where it is. It goes to `target` too, if that is present. */
static mxk_rows sum_piece(mxk_batch *batch, mxk_area piece, mxk_rows target,
                          mxk_row_totals *totals) {
    const mxk_norm_plan *plan = batch->plan;
    mxk_sum_pass pass = {
        .rows = piece.lines,
        .width = piece.columns,
        .x = mxk_read_rows(plan->kernels, &plan->x, piece, batch->stage),
        .residual = mxk_read_rows(plan->kernels, &plan->residual, piece,
                                  batch->stage + MXK_NORM_STAGE_BYTES / 2),
        .bias = read_parameter(batch, &plan->bias, piece, 0),
        .sum = target,
        .upcoming = upcoming(batch, piece.column),
        .careful = plan->odd_parameters,
    };
    /* Work in place has its lines in cache already, so going around would save nothing. */
    const bool streams =
        plan->stream && !is_in_pieces(plan) && target.data && target.data != pass.residual.data;
    if (streams && !is_ragged(target, piece, plan->x.bits)) pass.streamed = target;
    if (streams || (!target.data && (pass.residual.data || pass.bias.data)))
        pass.sum = staged(batch, piece);
    plan->kernels->sum_rows(&plan->job->recipe, &pass, totals);
    if (streams && !pass.streamed.data) stream_rows(plan, target, pass.sum, piece.lines);
    return pass.sum.data ? pass.sum : pass.x;
}

void mxk_batch_sum(mxk_batch *batch, mxk_row_totals *totals) {
    const mxk_norm_plan *plan = batch->plan;
    batch->upcoming = choose_upcoming(batch);
    memset(totals, 0, (size_t)batch->rows * sizeof *totals);
    mxk_area piece = {batch->first, batch->rows, 0, 0};
    for (; piece.column < plan->job->width; piece.column += piece.columns) {
        piece.columns = mxk_min(plan->piece_width, plan->job->width - piece.column);
        const mxk_rows target = direct(&plan->residual_out, piece);
        batch->sum = sum_piece(batch, piece, target, totals);
        if (plan->residual_out.data && !target.data)
            mxk_scatter(plan->kernels, &plan->residual_out, piece, batch->sum.data,
                        batch->sum.pitch);
    }
}

mxk_rows mxk_batch_recall(mxk_batch *batch, mxk_area piece) {
    const mxk_norm_plan *plan = batch->plan;
    if (!is_in_pieces(plan))
        return (mxk_rows){mxk_row(batch->sum, piece.line - batch->first), batch->sum.pitch};
    if (plan->residual_out.data)
        return mxk_read_rows(plan->kernels, &plan->residual_out, piece, batch->stage);
    if (!plan->residual.data && !plan->bias.data)
        return mxk_read_rows(plan->kernels, &plan->x, piece, batch->stage);
    mxk_row_totals unused[MXK_BATCH_ROWS] = {0};
    return sum_piece(batch, piece, ABSENT, unused);
}

/* A piece of y, from the stage to the MX outputs. */
static void feed_piece(mxk_batch *batch, mxk_area piece, mxk_rows y) {
    const mxk_norm_plan *plan = batch->plan;
    const int64_t width = plan->job->width, together = is_in_pieces(plan) ? 1 : piece.lines;
    const mxk_rows next =
        plan->stream && !is_in_pieces(plan) ? next_batch(batch, &plan->residual) : y;
    for (int64_t row = 0; row < piece.lines; row += together)
        mxk_feed(&plan->sheet, mxk_row(y, row), (piece.line + row) * width + piece.column,
                 together * piece.columns, mxk_row(next, row));
}

void mxk_batch_scale(mxk_batch *batch, const mxk_row_map *maps, bool careful) {
    const mxk_norm_plan *plan = batch->plan;
    const mxk_norm_job *job = plan->job;
    mxk_area piece = {batch->first, batch->rows, 0, 0};
    for (; piece.column < job->width; piece.column += piece.columns) {
        piece.columns = mxk_min(plan->piece_width, job->width - piece.column);
        if (job->mx && is_in_pieces(plan))
            piece.columns = mxk_feed_piece(&plan->sheet, piece.column, piece.columns);
        const mxk_rows target = direct(&plan->out, piece);
        const bool streams = plan->stream && target.data && plan->out.data != plan->x.data;
        const bool ragged =
            streams && plan->out.bits == plan->x.bits && is_ragged(target, piece, plan->out.bits);
        mxk_scale_pass pass = {
            .rows = piece.lines,
            .width = piece.columns,
            .sum = mxk_batch_recall(batch, piece),
            .out = target.data && !ragged ? target : staged(batch, piece),
            .stream = streams && !ragged,
            .upcoming = upcoming(batch, piece.column + piece.columns / 2),
            .careful = careful,
        };
        /* After the recall, which may stage the bias. */
        pass.weight = read_parameter(batch, &plan->weight, piece, 0);
        pass.norm_bias = read_parameter(batch, &plan->norm_bias, piece, 1);
        plan->kernels->scale_rows(&job->recipe, &pass, maps);
        if (job->mx)
            feed_piece(batch, piece, pass.out);
        else if (ragged)
            stream_rows(plan, target, pass.out, piece.lines);
        else if (!target.data)
            mxk_scatter(plan->kernels, &plan->out, piece, pass.out.data, pass.out.pitch);
    }
}
