/* Computes each row's map, and sums the hard rows again while they are in cache. */
#include "cpu/norm/stats.h"

#include "formats/row_stats.h"

static mxk_area piece_of(const mxk_norm_schedule *schedule, int64_t row, int64_t column) {
    return (mxk_area){row, 1, column,
                      mxk_min(schedule->piece_width, schedule->job->width - column)};
}

static mxk_moments measure_again(mxk_batch *batch, int64_t row, const mxk_row_map *map) {
    const mxk_norm_schedule *schedule = batch->schedule;
    mxk_row_totals totals = {0, 0};
    for (int64_t column = 0; column < schedule->job->width; column += schedule->piece_width) {
        const mxk_area piece = piece_of(schedule, row, column);
        schedule->kernels->sum_deviations(schedule->job->recipe.dtype,
                                          mxk_batch_reload(batch, piece).data, piece.columns, map,
                                          &totals);
    }
    return mxk_moments_of(&schedule->job->recipe, totals, schedule->job->width);
}

static float prescale_for(mxk_batch *batch, int64_t row) {
    const mxk_norm_schedule *schedule = batch->schedule;
    int64_t peak = 0;
    for (int64_t column = 0; column < schedule->job->width; column += schedule->piece_width) {
        const mxk_area piece = piece_of(schedule, row, column);
        peak = mxk_max(peak, schedule->kernels->finite_peak(schedule->job->recipe.dtype,
                                                            mxk_batch_reload(batch, piece).data,
                                                            piece.columns));
    }
    return mxk_prescale_for(peak);
}

/* The first pass does not spend time on which NaN it writes. */
static void fixup_nans(const mxk_norm_schedule *schedule, int64_t row) {
    const mxk_plane *sum = &schedule->residual_out;
    const mxk_dtype dtype = schedule->job->recipe.dtype;
    for (int64_t column = 0; sum->data && column < schedule->job->width; column++) {
        const int64_t at = mxk_plane_offset(sum, row, column);
        if (isnan(mxk_load_float(dtype, sum->data, at)))
            mxk_store_float(dtype, sum->data, at, mxk_f32_from_bits(MXK_F32_NAN));
    }
}

static void store_stats(const mxk_norm_job *job, int64_t row, mxk_row_stats stats) {
    if (job->mean) mxk_store_float(MXK_F32, job->mean->data, row, stats.mean);
    if (job->variance) mxk_store_float(MXK_F32, job->variance->data, row, stats.variance);
    if (job->inv_std) mxk_store_float(MXK_F32, job->inv_std->data, row, stats.inv_std);
}

static bool finalize_hard_row(mxk_batch *batch, int64_t row, mxk_row_totals totals,
                              mxk_row_map *map) {
    const mxk_norm_job *job = batch->schedule->job;
    *map = (mxk_row_map)MXK_FIRST_ROW_MAP;
    mxk_moments own = mxk_moments_of(&job->recipe, totals, job->width);
    const bool extreme = mxk_is_extreme(&job->recipe, totals, own);
    if (extreme) {
        if (isnan(totals.squares)) fixup_nans(batch->schedule, row);
        map->prescale = prescale_for(batch, row);
        own = measure_again(batch, row, map);
    }
    const bool large_mean = mxk_has_large_mean(own);
    map->centre = (float)own.mean;
    if (large_mean) own = measure_again(batch, row, map);

    store_stats(job, row, mxk_finish_map(&job->recipe, own, large_mean, map));
    return extreme || !isfinite(map->inv_std);
}

void mxk_batch_mend(const mxk_batch *batch, const mxk_row_totals *totals) {
    for (int64_t i = 0; i < batch->rows; i++)
        if (isnan(totals[i].squares)) fixup_nans(batch->schedule, batch->first + i);
}

bool mxk_batch_finalize_stats(mxk_batch *batch, const mxk_row_totals *totals, mxk_row_map *maps) {
    const mxk_norm_job *job = batch->schedule->job;
    float variances[MXK_BATCH_ROWS];
    uint64_t hard_rows = batch->schedule->kernels->finalize_stats(&job->recipe, totals, batch->rows,
                                                                  job->width, maps, variances);
    for (int64_t i = 0; (job->mean || job->variance || job->inv_std) && i < batch->rows; i++)
        store_stats(job, batch->first + i,
                    (mxk_row_stats){maps[i].centre, maps[i].inv_std, variances[i]});
    bool careful = false;
    for (; hard_rows; hard_rows &= hard_rows - 1) {
        const int i = __builtin_ctzll(hard_rows);
        careful |= finalize_hard_row(batch, batch->first + i, totals[i], &maps[i]);
    }
    return careful;
}
