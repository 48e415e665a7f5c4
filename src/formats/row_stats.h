/* From a row's totals to its map. Those of the first pass serve an ordinary row, and two kinds are
 * summed again:
 *
 * - An extreme row, whose squares overflow or underflow f32, is first scaled by a power of two.
 * - A row with a large mean, whose variance would cancel, is summed about that mean. */
#ifndef MXKIT_FORMATS_ROW_STATS_H
#define MXKIT_FORMATS_ROW_STATS_H

#include "formats/norm.h"

typedef struct mxk_moments {
    double mean, variance; /* for RMSNorm, 0 and the mean square */
} mxk_moments;

MXK_SHARED mxk_moments mxk_moments_of(const mxk_norm_recipe *recipe, mxk_row_totals totals,
                                      int64_t width) {
    const double mean = recipe->centres ? totals.sum / (double)width : 0;
    const mxk_moments moments = {mean, totals.squares / (double)width - mean * mean};
    return moments;
}

/* Within these bounds, neither the squares nor those of the least deviations leave f32's range. */
#define MXK_MOST_SQUARES 0x1p120
#define MXK_LEAST_MEAN_SQUARE 0x1p-60

MXK_SHARED bool mxk_is_extreme(const mxk_norm_recipe *recipe, mxk_row_totals totals,
                               mxk_moments own) {
    return !(totals.squares < MXK_MOST_SQUARES) ||
           own.variance + own.mean * own.mean + (double)recipe->epsilon < MXK_LEAST_MEAN_SQUARE;
}

/* Brings the largest finite magnitude near 2^30, or as near as it can. inv_std is then below 1, so
 * no element underflows in that scaling unless its n does. */
MXK_SHARED float mxk_prescale_for(int64_t peak) {
    return mxk_pow2((int)mxk_min(30 + 127 - (peak >> 23), 127));
}

/* A mean whose square is a quarter of the mean square makes the variance's error a third larger. */
#define MXK_LARGE_MEAN 0.25

MXK_SHARED bool mxk_has_large_mean(mxk_moments own) {
    return own.mean * own.mean > MXK_LARGE_MEAN * (own.variance + own.mean * own.mean);
}

typedef struct mxk_row_stats {
    float mean, inv_std, variance;
} mxk_row_stats;

/* From the last moments that were measured, which under a large mean are about the map's centre. */
MXK_SHARED mxk_row_stats mxk_finish_map(const mxk_norm_recipe *recipe, mxk_moments own,
                                        bool large_mean, mxk_row_map *map) {
    if (large_mean) {
        own.mean += (double)map->centre;
        own.variance = fmax(own.variance, 0.0);
        map->centre = (float)own.mean;
    }
    const double prescale = (double)map->prescale, epsilon = (double)recipe->epsilon;
    const double inv_std = 1 / sqrt(own.variance + epsilon * prescale * prescale);
    /* Only a huge constant row gets past FLT_MAX, and its deviations are all zero. */
    map->inv_std = inv_std > (double)FLT_MAX && epsilon > 0 ? FLT_MAX : (float)inv_std;
    if (large_mean)
        map->correction = -(float)((own.mean - (double)map->centre) * (double)map->inv_std);
    if (MXK_UNLIKELY(map->prescale != 1)) own.mean /= prescale, own.variance /= prescale * prescale;
    const mxk_row_stats stats = {mxk_canonical((float)own.mean),
                                 mxk_canonical((float)(inv_std * prescale)),
                                 mxk_canonical((float)own.variance)};
    return stats;
}

#endif
