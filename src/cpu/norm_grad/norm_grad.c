/* The CPU driver of the norms' backward pass.
 *
 * The rows are cut into groups by the shape alone. Each group sums its own rows in order, and the
 * groups' sums are then added in order, so the number of threads does not show. */
#include "jobs/norm_grad.h"

#include "core/machine.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "core/status.h"
#include "cpu/cpu.h"
#include "cpu/norm/batch.h"

enum {
    MOST_GROUPS = 64,
    /* Fewer would not repay clearing and adding a group's sums, or waking a thread. */
    LEAST_GROUP_ROWS = 32,
    LEAST_GROUP_ELEMENTS = 32 * 1024,
};

enum { H, OUT_GRAD, RESIDUAL_OUT_GRAD, INPUTS };
enum { BIAS, WEIGHT, NORM_BIAS, SUMS };

/* Scratch has lines of `pitch` floats: the factors, each group's sums, and each worker's stages. */
typedef struct schedule {
    const mxk_norm_grad_job *job;
    const mxk_microkernels *kernels, *scalar;
    const mxk_tensor *sums[SUMS];
    int sum_count;
    int64_t group_rows, groups, workers, pitch;
    int64_t whole; /* the columns that the tier takes; scalar takes the rest */
    mxk_plane inputs[INPUTS], mean, inv_std;
    float *scratch;
} schedule;

static schedule make_schedule(const mxk_context *context, const mxk_norm_grad_job *job) {
    const mxk_norm_grad_params *params = &job->params;
    schedule s = {.job = job,
                  .kernels = mxk_microkernels_for(context->max_isa),
                  .scalar = mxk_microkernels_for(MXK_ISA_SCALAR),
                  .sums = {params->bias_grad, params->weight_grad, params->norm_bias_grad},
                  .pitch = mxk_round_up(job->width, MXK_ROW_LANES),
                  .whole = mxk_round_down(job->width, MXK_ROW_LANES)};
    for (int i = 0; i < SUMS; i++) s.sum_count += s.sums[i] != NULL;
    const int64_t least = mxk_max(LEAST_GROUP_ROWS, LEAST_GROUP_ELEMENTS / mxk_max(job->width, 1));
    s.group_rows = mxk_max(least, mxk_div_up(job->rows, MOST_GROUPS));
    s.groups = mxk_div_up(job->rows, s.group_rows);
    s.workers = mxk_min(context->threads, s.groups);
    return s;
}

static int64_t scratch_bytes(const schedule *s) {
    const int64_t lines = s->groups ? 1 + s->groups * s->sum_count + s->workers * INPUTS : 0;
    return lines * s->pitch * (int64_t)sizeof(float);
}

static float *line_at(const schedule *s, int64_t line) { return s->scratch + line * s->pitch; }

/* NULL unless that sum is wanted. */
static float *sums_of(const schedule *s, int64_t group, int which) {
    int before = 0;
    for (int i = 0; i < which; i++) before += s->sums[i] != NULL;
    return s->sums[which] ? line_at(s, 1 + group * s->sum_count + before) : NULL;
}

static int64_t position_of(const schedule *s, int64_t column) {
    const bool is_grouped = s->job->h->dtype == MXK_BF16 && column < s->whole;
    return is_grouped ? mxk_grad_position(column, s->kernels->bf16_group) : column;
}

static void lay_out_factors(const schedule *s) {
    const mxk_tensor *weight = s->job->params.weight;
    mxk_plane plane;
    if (weight) mxk_plane_init(&plane, weight, 0);
    for (int64_t column = 0; column < s->job->width; column++)
        s->scratch[position_of(s, column)] =
            weight ? mxk_canonical(mxk_load_float(weight->dtype, plane.data,
                                                  mxk_dims_offset(&plane.columns, column)) +
                                   s->job->params.weight_offset)
                   : 1;
}

static float statistic_at(const mxk_plane *plane, int64_t row) {
    if (!plane->data) return 0;
    return mxk_canonical(
        mxk_load_float(MXK_F32, plane->data, mxk_dims_offset(&plane->columns, row)));
}

static void point_at(const schedule *s, int64_t index, float *stages, mxk_grad_row *row) {
    const mxk_norm_grad_job *job = s->job;
    const uint8_t **const inputs[] = {&row->h, &row->out_grad, &row->residual_out_grad};
    for (int i = 0; i < INPUTS; i++) {
        const mxk_rows rows = mxk_read_rows(
            s->kernels, &s->inputs[i], (mxk_area){index, 1, 0, job->width}, stages + i * s->pitch);
        *inputs[i] = rows.data;
        if (i != RESIDUAL_OUT_GRAD) row->upcoming[i] = mxk_row(rows, 1);
    }
    const int64_t offset = index * job->width * mxk_float_bytes(row->dtype);
    row->x_grad = (uint8_t *)job->x_grad->data + offset;
    if (job->params.residual_grad)
        row->residual_grad = (uint8_t *)job->params.residual_grad->data + offset;
    row->mean = statistic_at(&s->mean, index);
    row->inv_std = statistic_at(&s->inv_std, index);
}

static void differentiate_row(const schedule *s, const mxk_grad_row *row) {
    const int64_t width = s->job->width;
    mxk_grad_totals totals = {0};
    s->kernels->sum_grad_row(row, 0, s->whole, &totals);
    if (s->whole < width) s->scalar->sum_grad_row(row, s->whole, width, &totals);
    const mxk_grad_means means = mxk_grad_means_of(totals, 1 / (double)width);
    s->kernels->finish_grad_row(row, 0, s->whole, &means);
    if (s->whole < width) s->scalar->finish_grad_row(row, s->whole, width, &means);
}

static void differentiate_group(const schedule *s, int64_t group, float *stages) {
    const mxk_norm_grad_job *job = s->job;
    const mxk_dtype dtype = job->h->dtype;
    mxk_grad_row row = {
        .dtype = dtype,
        .centres = job->params.mean,
        .stream = job->rows * job->width * mxk_float_bytes(dtype) >= mxk_cache_bytes() / INPUTS,
        .alpha = job->params.residual_alpha,
        .factors = s->scratch,
        .bias_sums = sums_of(s, group, BIAS),
        .weight_sums = sums_of(s, group, WEIGHT),
        .norm_bias_sums = sums_of(s, group, NORM_BIAS),
    };
    memset(line_at(s, 1 + group * s->sum_count), 0,
           (size_t)(s->sum_count * s->pitch) * sizeof(float));
    const int64_t end = mxk_min((group + 1) * s->group_rows, job->rows);
    for (int64_t index = group * s->group_rows; index < end; index++) {
        point_at(s, index, stages, &row);
        differentiate_row(s, &row);
    }
    if (row.stream) mxk_finish_streaming();
}

static void work(void *argument, int64_t begin, int64_t end) {
    const schedule *s = argument;
    float *stages = line_at(s, 1 + s->groups * s->sum_count + begin * INPUTS);
    for (int64_t group = s->groups * begin / s->workers; group < s->groups * end / s->workers;
         group++)
        differentiate_group(s, group, stages);
}

static void add_groups(const schedule *s, int which) {
    float *restrict total = sums_of(s, 0, which);
    for (int64_t group = 1; group < s->groups; group++) {
        const float *restrict own = sums_of(s, group, which);
        for (int64_t i = 0; i < s->pitch; i++) total[i] += own[i];
    }
    for (int64_t column = 0; column < s->job->width; column++)
        mxk_store_float(MXK_F32, s->sums[which]->data, column,
                        mxk_canonical(total[position_of(s, column)]));
}

static void find_planes(schedule *s) {
    const mxk_norm_grad_params *params = &s->job->params;
    const mxk_tensor *const inputs[] = {s->job->h, s->job->out_grad, params->residual_out_grad};
    for (int i = 0; i < INPUTS; i++)
        if (inputs[i]) mxk_plane_init(&s->inputs[i], inputs[i], params->begin_axis);
    if (params->mean) mxk_plane_init(&s->mean, params->mean, 0);
    mxk_plane_init(&s->inv_std, params->inv_std, 0);
}

mxk_status mxk_cpu_norm_grad(const mxk_context *context, const void *job) {
    schedule s = make_schedule(context, job);
    if (!s.job->width) return MXK_OK;
    if (!s.groups) {
        for (int i = 0; i < SUMS; i++)
            if (s.sums[i]) memset(s.sums[i]->data, 0, mxk_nbytes(s.sums[i]));
        return MXK_OK;
    }
    mxk_scratch scratch;
    MXK_TRY(mxk_scratch_acquire(context, scratch_bytes(&s), &scratch));
    s.scratch = (float *)scratch.data;
    find_planes(&s);
    lay_out_factors(&s);
    mxk_parallel_for(context, s.workers, 1, work, &s);
    for (int i = 0; i < SUMS; i++)
        if (s.sums[i]) add_groups(&s, i);
    mxk_scratch_release(&scratch);
    return MXK_OK;
}

size_t mxk_cpu_norm_grad_scratch(const mxk_context *context, const void *job) {
    const schedule s = make_schedule(context, job);
    return mxk_scratch_need(scratch_bytes(&s));
}
