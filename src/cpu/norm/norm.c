/* The CPU driver of both norms and their sum: schedules the batches, and shares the rows between
 * threads. */
#include "core/machine.h"
#include "core/parallel.h"
#include "core/status.h"
#include "cpu/cpu.h"
#include "cpu/norm/f32_sum.h"
#include "cpu/norm/stats.h"

/* About as much time as the least work for a thread in MX. */
enum { THREAD_GRAIN_ELEMENTS = 64 * 1024 };

static void init_plane(mxk_plane *plane, const mxk_tensor *tensor, int split) {
    plane->data = NULL;
    if (tensor) mxk_plane_init(plane, tensor, split);
}

static bool is_staged(const mxk_plane *plane) {
    return plane->data && !mxk_dims_are_dense(&plane->columns);
}

static bool is_transposed(const mxk_plane *plane) {
    return plane->data && mxk_plane_is_transposed(plane);
}

static bool stages_parameters(const mxk_norm_schedule *schedule) {
    for (int i = 0; i < MXK_PARAMETERS; i++)
        if (is_staged(&schedule->parameters[i])) return true;
    return false;
}

/* Widening bf16 parameters once for each thread saves an eighth of the arithmetic. AVX-512 has
 * arithmetic to spare, and measured a quarter slower with the larger parameters. */
static bool tier_widens(const mxk_norm_schedule *schedule) {
    return !mxk_isa_includes(schedule->kernels->norm_isa, MXK_ISA_AVX512);
}

/* The bytes of h in a batch. Each batch pays for the latency between its passes, so it takes
 * whatever room is not kept for widened parameters. */
static int64_t batch_bytes(const mxk_norm_schedule *schedule) {
    return tier_widens(schedule) ? MXK_NORM_STAGE_BYTES / 2 : MXK_NORM_STAGE_BYTES;
}

static void schedule_batches(mxk_norm_schedule *schedule) {
    const int64_t width = schedule->job->width, size = schedule->x.bits / 8;
    const int64_t room = (MXK_NORM_STAGE_BYTES >> is_staged(&schedule->residual)) / size;
    int64_t widest = room, rows = batch_bytes(schedule) / size / width;
    if (is_transposed(&schedule->x) || is_transposed(&schedule->residual) ||
        is_transposed(&schedule->out) || is_transposed(&schedule->residual_out)) {
        rows = mxk_max(rows, MXK_CACHE_LINE / size);
        widest =
            mxk_round_up(schedule->job->mx ? schedule->tiling.block_width : 1, MXK_LONGEST_CHUNK);
    }
    if (stages_parameters(schedule)) widest = mxk_min(widest, MXK_PARAMETER_STAGE_ELEMENTS);
    schedule->piece_width = mxk_min(width, widest);
    schedule->batch_rows =
        mxk_min(mxk_max(rows, 1), mxk_min(room / schedule->piece_width, MXK_BATCH_ROWS));
}

/* The second pass has loops for both of its parameters widened, or for neither. Long rows leave
 * room for fewer. */
static void schedule_widening(mxk_norm_schedule *schedule) {
    enum { REPAYING_ROWS = 8 };
    const mxk_norm_job *job = schedule->job;
    const mxk_plane *own = schedule->parameters;
    memset(schedule->widens, 0, sizeof schedule->widens);
    if (!tier_widens(schedule) || job->recipe.dtype != MXK_BF16 || job->rows < REPAYING_ROWS ||
        schedule->piece_width < job->width || stages_parameters(schedule))
        return;
    const int64_t each = mxk_widened_count(job->width) * (int64_t)sizeof(float);
    const int64_t row_bytes = 2 * job->width;
    const int64_t staged = is_staged(&schedule->residual) ? MXK_NORM_STAGE_BYTES / 2 : 0;
    int64_t room = MXK_NORM_ROOM_BYTES - staged - schedule->batch_rows * row_bytes;
    const int64_t second_pass = job->norm_bias ? 2 * each : each;
    if (job->weight && own[MXK_WEIGHT].bits == 16 &&
        (!job->norm_bias || own[MXK_NORM_BIAS].bits == 16) && second_pass <= room) {
        schedule->widens[MXK_WEIGHT] = true;
        schedule->widens[MXK_NORM_BIAS] = job->norm_bias;
        room -= second_pass;
    }
    schedule->widens[MXK_BIAS] = job->bias && own[MXK_BIAS].bits == 16 && each <= room &&
                                 !schedule->in_place &&
                                 job->recipe.sum_order == MXK_NORM_SUM_IN_F32;
}

static bool is_finite(const mxk_norm_schedule *schedule, const mxk_plane *plane) {
    float stage[MXK_PARAMETER_STAGE_ELEMENTS];
    const int64_t width = schedule->job->width,
                  most = is_staged(plane) ? MXK_PARAMETER_STAGE_ELEMENTS : width;
    for (int64_t column = 0; plane->data && column < width; column += most) {
        const mxk_area area = {0, 1, column, mxk_min(most, width - column)};
        if (!schedule->kernels->all_finite(
                plane->bits == 32 ? MXK_F32 : schedule->job->recipe.dtype,
                mxk_read_rows(schedule->kernels, plane, area, stage).data, area.columns))
            return false;
    }
    return true;
}

/* Finite parameters make no NaN of an ordinary row, unless an Inf arises midway and meets a zero:
 * from an offset of half the last place of FLT_MAX, or from n in f16 in a row of 2^32 elements. */
static bool may_make_nan(const mxk_norm_schedule *schedule) {
    const mxk_norm_job *job = schedule->job;
    for (int i = 0; i < MXK_PARAMETERS; i++)
        if (!is_finite(schedule, &schedule->parameters[i])) return true;
    return fabsf(job->recipe.weight_offset) >= 0x1p103F || job->width >= INT32_MAX;
}

static bool outgrows_cache(const mxk_norm_job *job, bool in_place) {
    const int bits = mxk_dtype_bits(job->x->dtype);
    int all = job->residual ? 2 * bits : bits;
    if (job->out && job->out->data != job->x->data) all += mxk_dtype_bits(job->out->dtype);
    if (job->residual_out && !in_place) all += bits;
    return job->rows * job->width >= mxk_cache_bytes() * 8 / all;
}

static void make_schedule(mxk_norm_schedule *schedule, const mxk_context *context,
                          const mxk_norm_job *job) {
    schedule->job = job;
    schedule->kernels = mxk_microkernels_for(context->max_isa);
    init_plane(&schedule->x, job->x, job->begin_axis);
    init_plane(&schedule->residual, job->residual, job->begin_axis);
    init_plane(&schedule->out, job->mx ? NULL : job->out, job->begin_axis);
    init_plane(&schedule->residual_out, job->residual_out, job->begin_axis);
    init_plane(&schedule->parameters[MXK_BIAS], job->bias, 0);
    init_plane(&schedule->parameters[MXK_WEIGHT], job->weight, 0);
    init_plane(&schedule->parameters[MXK_NORM_BIAS], job->norm_bias, 0);
    const uint8_t *sum = schedule->residual_out.data;
    schedule->in_place = sum && (sum == schedule->residual.data || sum == schedule->x.data);
    schedule->stream = schedule->tiling.stream = outgrows_cache(job, schedule->in_place);
    schedule->odd_parameters = may_make_nan(schedule);
    schedule_batches(schedule);
    schedule_widening(schedule);
}

static void normalise_rows(void *argument, int64_t begin, int64_t end) {
    const mxk_norm_schedule *schedule = argument;
    const mxk_plane *const planes[] = {&schedule->x, &schedule->residual, &schedule->out,
                                       &schedule->residual_out};
    mxk_batch batch;
    mxk_batch_init(&batch, schedule);
    for (batch.first = begin; batch.first < end; batch.first += batch.rows) {
        batch.rows = mxk_min(schedule->batch_rows, end - batch.first);
        for (size_t i = 0; i < MXK_COUNT(planes); i++)
            if (planes[i]->data)
                batch.rows = mxk_min(batch.rows, mxk_dims_run(&planes[i]->lines, batch.first));

        mxk_row_totals totals[MXK_BATCH_ROWS];
        mxk_row_map maps[MXK_BATCH_ROWS];
        mxk_batch_sum(&batch, totals);
        if (!schedule->job->out) {
            mxk_batch_mend(&batch, totals);
            continue;
        }
        const bool extreme = mxk_batch_finalize_stats(&batch, totals, maps);
        mxk_batch_scale(&batch, maps, extreme || schedule->odd_parameters);
    }
    if (schedule->stream) mxk_finish_streaming();
}

/* The mean of no elements is 0 / 0. */
static void fill_with_nan(const mxk_tensor *stats, int64_t rows) {
    for (int64_t row = 0; stats && row < rows; row++)
        mxk_store_float(MXK_F32, stats->data, row, mxk_f32_from_bits(MXK_F32_NAN));
}

static mxk_status normalise(const mxk_context *context, const mxk_norm_job *norm) {
    mxk_norm_schedule schedule;
    if (norm->mx) MXK_TRY(mxk_quantize_stream_begin(&schedule.tiling, context, norm->mx));
    if (norm->width == 0) {
        fill_with_nan(norm->mean, norm->rows);
        fill_with_nan(norm->inv_std, norm->rows);
        fill_with_nan(norm->variance, norm->rows);
    } else if (norm->rows > 0) {
        make_schedule(&schedule, context, norm);
        mxk_parallel_for(context, norm->rows, mxk_div_up(THREAD_GRAIN_ELEMENTS, norm->width),
                         normalise_rows, &schedule);
    }
    return MXK_OK;
}

static bool takes_f32_sum(const mxk_norm_job *job) {
    return job->keeps_f32_sum && job->rows > 0 && job->width > 0;
}

mxk_status mxk_cpu_norm(const mxk_context *context, const void *job) {
    return takes_f32_sum(job) ? mxk_norm_of_f32_sum(context, job) : normalise(context, job);
}

size_t mxk_cpu_norm_scratch(const mxk_context *context, const void *job) {
    return takes_f32_sum(job) ? mxk_norm_of_f32_sum_scratch(context, job) : 0;
}
