/* The first pass's totals serve an ordinary row. Two kinds are summed again while in cache:
 *
 * - An extreme row, whose squares overflow or underflow f32, is zoomed by a power of two.
 * - A row with a large mean, whose variance would cancel, is summed about that mean. */
#include "cpu/norm_stats.h"

#include "core/common.h"

/* Between these, neither the squares nor those of the least deviations leave f32's range. */
#define LEAST_MEAN_SQUARE 0x1p-60
#define MOST_SQUARES 0x1p120
/* A mean whose square is this share of the mean square makes errors in the variance a third larger.
 */
#define LARGE_MEAN 0.25

typedef struct moments {
    double mean, variance; /* for RMSNorm, 0 and the mean square */
} moments;

static moments moments_of(const mxk_norm_job *job, mxk_row_totals totals) {
    const double mean = job->recipe.centres ? totals.sum / (double)job->width : 0;
    return (moments){mean, totals.squares / (double)job->width - mean * mean};
}

static mxk_area piece_of(const mxk_norm_plan *plan, int64_t row, int64_t column) {
    return (mxk_area){row, 1, column, mxk_min(plan->piece_width, plan->job->width - column)};
}

static moments measure_again(mxk_batch *batch, int64_t row, const mxk_row_map *map) {
    const mxk_norm_plan *plan = batch->plan;
    mxk_row_totals totals = {0, 0};
    for (int64_t column = 0; column < plan->job->width; column += plan->piece_width) {
        const mxk_area piece = piece_of(plan, row, column);
        plan->kernels->sum_deviations(plan->job->recipe.dtype, mxk_batch_recall(batch, piece).data,
                                      piece.columns, map, &totals);
    }
    return moments_of(plan->job, totals);
}

/* Brings the largest finite magnitude near 2^30, or as near as it can. inv_std is then below 1, so
 * no element underflows in the zoom unless its n does. */
static float zoom_for(mxk_batch *batch, int64_t row) {
    const mxk_norm_plan *plan = batch->plan;
    int64_t peak = 0;
    for (int64_t column = 0; column < plan->job->width; column += plan->piece_width) {
        const mxk_area piece = piece_of(plan, row, column);
        peak = mxk_max(peak, plan->kernels->finite_peak(plan->job->recipe.dtype,
                                                        mxk_batch_recall(batch, piece).data,
                                                        piece.columns));
    }
    return mxk_pow2((int)mxk_min(30 + 127 - (peak >> 23), 127));
}

/* The first pass does not spend time on which NaN it writes. */
static void mend_nans(const mxk_norm_plan *plan, int64_t row) {
    const mxk_plane *sum = &plan->residual_out;
    const mxk_dtype dtype = plan->job->recipe.dtype;
    for (int64_t column = 0; sum->data && column < plan->job->width; column++) {
        const int64_t at = mxk_plane_offset(sum, row, column);
        if (isnan(mxk_load_float(dtype, sum->data, at)))
            mxk_store_float(dtype, sum->data, at, mxk_f32_from_bits(MXK_F32_NAN));
    }
}

static void store_stat(const mxk_tensor *stats, int64_t row, double value) {
    if (stats) mxk_store_float(MXK_F32, stats->data, row, mxk_canonical((float)value));
}

static bool settle_row(mxk_batch *batch, int64_t row, mxk_row_totals totals, mxk_row_map *map) {
    const mxk_norm_job *job = batch->plan->job;
    const double epsilon = (double)job->recipe.epsilon;
    *map = (mxk_row_map){.zoom = 1, .centre = 0, .correction = MXK_NO_TERM};
    moments own = moments_of(job, totals);

    const bool extreme = !(totals.squares < MOST_SQUARES) ||
                         own.variance + own.mean * own.mean + epsilon < LEAST_MEAN_SQUARE;
    if (MXK_UNLIKELY(extreme)) {
        if (isnan(totals.squares)) mend_nans(batch->plan, row);
        map->zoom = zoom_for(batch, row);
        own = measure_again(batch, row, map);
    }
    const bool large_mean = own.mean * own.mean > LARGE_MEAN * (own.variance + own.mean * own.mean);
    map->centre = (float)own.mean;
    if (large_mean) {
        own = measure_again(batch, row, map);
        own.mean += (double)map->centre;
        own.variance = fmax(own.variance, 0);
        map->centre = (float)own.mean;
    }

    const double zoom = (double)map->zoom;
    const double inv_std = 1 / sqrt(own.variance + epsilon * zoom * zoom);
    /* Only a huge constant row gets past FLT_MAX, and its deviations are all zero. */
    map->inv_std = inv_std > (double)FLT_MAX && epsilon > 0 ? FLT_MAX : (float)inv_std;
    if (large_mean)
        map->correction = -(float)((own.mean - (double)map->centre) * (double)map->inv_std);
    if (job->mean) store_stat(job->mean, row, own.mean / zoom);
    if (job->variance) store_stat(job->variance, row, own.variance / (zoom * zoom));
    store_stat(job->inv_std, row, inv_std * zoom);
    return extreme || !isfinite(map->inv_std);
}

void mxk_batch_mend(const mxk_batch *batch, const mxk_row_totals *totals) {
    for (int64_t i = 0; i < batch->rows; i++)
        if (isnan(totals[i].squares)) mend_nans(batch->plan, batch->first + i);
}

bool mxk_batch_settle(mxk_batch *batch, const mxk_row_totals *totals, mxk_row_map *maps) {
    bool careful = false;
    for (int64_t i = 0; i < batch->rows; i++)
        careful |= settle_row(batch, batch->first + i, totals[i], &maps[i]);
    return careful;
}
