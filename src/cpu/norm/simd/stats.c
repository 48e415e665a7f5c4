/* Between a norm's passes: formats/row_stats.h for ordinary rows, one in each lane. One at a time,
 * the divisions and the root are a third of the cost of a row of 128. */
#include "cpu/tier.h"
#include "cpu/vec/lanes.h"
#include "formats/row_stats.h"

enum { ROWS = VEC_BYTES / 8 };
typedef float narrowed __attribute__((vector_size(VEC_BYTES / 2)));

static uint64_t finalize_stats(const mxk_norm_recipe *recipe, const mxk_row_totals *totals,
                               int64_t rows, int64_t width, mxk_row_map *maps, float *variances) {
    const double epsilon = (double)recipe->epsilon;
    uint64_t hard_rows = 0;
    for (int64_t first = 0; first < rows; first += ROWS) {
        const int64_t count = mxk_min(rows - first, ROWS);
        lanes_f64 sum, squares, mean = {0};
        UNROLLED
        for (int i = 0; i < ROWS; i++) {
            const mxk_row_totals *own = &totals[first + mxk_min(i, count - 1)];
            sum[i] = own->sum;
            squares[i] = own->squares;
        }
        if (recipe->centres) mean = sum / (double)width;
        const lanes_f64 variance = squares / (double)width - mean * mean;
        const lanes_f64 mean_square = variance + mean * mean;
        const lanes_i64 hard = (lanes_i64)(~(squares < MXK_MOST_SQUARES) |
                                           (mean_square + epsilon < MXK_LEAST_MEAN_SQUARE) |
                                           (mean * mean > MXK_LARGE_MEAN * mean_square));
        const lanes_f64 std = (lanes_f64)sqrt_f64((vec)(variance + epsilon));
        const narrowed centres = __builtin_convertvector(mean, narrowed),
                       inv_stds = __builtin_convertvector(1 / std, narrowed),
                       narrow_variances = __builtin_convertvector(variance, narrowed);
        UNROLLED
        for (int i = 0; i < ROWS; i++) {
            if (i == count) break;
            maps[first + i] = (mxk_row_map){1, centres[i], inv_stds[i], MXK_NO_TERM};
            variances[first + i] = narrow_variances[i];
        }
        for (int i = 0; any_bit((vec)hard) && i < count; i++)
            hard_rows |= (uint64_t)(hard[i] & 1) << (first + i);
    }
    return hard_rows;
}

void TIER(mxk_install_norm_stats)(mxk_microkernels *table) {
    table->finalize_stats = finalize_stats;
}
