/* Both norms and their sum, in one kernel that reads and writes memory once if it holds the row. */
#ifndef MXKIT_CUDA_NORM_KERNEL_CUH
#define MXKIT_CUDA_NORM_KERNEL_CUH

#include "cuda/mx_elements.cuh"
#include "cuda/norm_row.cuh"
#include "cuda/static_codes.cuh"

/* Adds up the packs that it is called on, about a map's centre. */
template <mxk_dtype T> struct summer {
    const mxk_row_map &map;
    mxk_row_totals &totals;

    __device__ __forceinline__ void operator()(place at, const pack<T> &h) const {
        const floats values = widen(h);
        float sum = 0, squares = 0;
        EACH_ELEMENT (i) {
            const float deviation = i < at.count ? values.at[i] * map.prescale - map.centre : 0;
            sum += deviation;
            squares = fmaf(deviation, deviation, squares);
        }
        totals.sum += double(sum);
        totals.squares += double(squares);
    }
};

DEVICE mxk_row_totals team_totals(const norm_arguments &a, mxk_row_totals own) {
    const auto add = [](double x, double y) { return x + y; };
    return {a.recipe.centres ? across_team(a.team, own.sum, add) : 0,
            across_team(a.team, own.squares, add)};
}

template <mxk_dtype T, row_access ACCESS>
DEVICE mxk_moments measure_again(const norm_arguments &a, const norm_row<T, ACCESS> &row,
                                 const mxk_row_map &map) {
    mxk_row_totals totals{};
    row.again(summer<T>{map, totals});
    return mxk_moments_of(&a.recipe, team_totals(a, totals), a.width);
}

/* Hard rows are summed again, as on the CPU. The whole team has the same totals, so it agrees. */
template <mxk_dtype T, row_access ACCESS>
DEVICE mxk_row_stats finalize_stats(const norm_arguments &a, const norm_row<T, ACCESS> &row,
                                    mxk_row_totals totals, mxk_row_map &map) {
    mxk_moments moments = mxk_moments_of(&a.recipe, totals, a.width);
    if (mxk_is_extreme(&a.recipe, totals, moments)) {
        int32_t peak = 0;
        row.again([&](place, const pack<T> &h) {
            const floats values = widen(h);
            EACH_ELEMENT (i) peak = raise_finite_peak(peak, values.at[i]);
        });
        map.prescale = mxk_prescale_for(across_team(a.team, peak, higher));
        moments = measure_again(a, row, map);
    }
    const bool large_mean = mxk_has_large_mean(moments);
    map.centre = float(moments.mean);
    if (large_mean) moments = measure_again(a, row, map);
    return mxk_finish_map(&a.recipe, moments, large_mean, &map);
}

template <mxk_dtype T>
COLD pack<T> y_again(const norm_arguments &a, int64_t number, mxk_row_map map, int64_t column) {
    const norm_row<T, row_access::any> row(a, number, 0);
    const place at = row.place_of(column);
    return narrow<T>(row.normalise(map, at, row.reload(at)));
}

/* For any block size and rule: each thread takes whole blocks, and works out their y again. */
template <mxk_dtype T>
DEVICE void quantize_blocks(const norm_arguments &a, int64_t number, int lane,
                            const mxk_row_map &map) {
    const mxk_mx_codec codec = codec_of(a.mx);
    const int64_t lines = a.width / a.mx.length, blocks = a.mx.grid.blocks;
    /* It may read h that others stored. In a larger team, the sums' barriers have seen to that. */
    if (a.team <= WARP) __syncwarp(group_mask(a.team));
    int64_t loaded = -1;
    pack<T> y{};
    for (int64_t each = lane; each < lines * blocks; each += a.team) {
        const int64_t line = each / blocks;
        quantize_block(a.mx, codec, number * lines + line, each % blocks, [&](int64_t position) {
            const int64_t column = line * a.mx.length + position;
            if (column / PACK != loaded)
                y = y_again<T>(a, number, map, (loaded = column / PACK) * PACK);
            bits_of<T> bits = 0;
            EACH_ELEMENT (i) bits = i == column % PACK ? element_of(y, i) : bits;
            return widen<T>(bits);
        });
    }
}

COLD void store_stats(const norm_arguments &a, int64_t number, mxk_row_stats stats) {
    if (a.mean) a.mean[number] = stats.mean;
    if (a.inv_std) a.inv_std[number] = stats.inv_std;
    if (a.variance) a.variance[number] = stats.variance;
}

/* All that follows the first pass. */
template <mxk_dtype T, row_access ACCESS>
DEVICE void finish_row(const norm_arguments &a, const norm_row<T, ACCESS> &row, int64_t number,
                       int lane, mxk_row_totals totals) {
    constexpr bool PLAIN = ACCESS != row_access::any;
    mxk_row_map map = MXK_FIRST_ROW_MAP;
    const mxk_row_stats stats = finalize_stats(a, row, totals, map);
    if (lane == 0 && a.has_stats) store_stats(a, number, stats);

    if (a.output == norm_output::values) {
        row.again([&](place at, const pack<T> &h) {
            store<T, PLAIN>(a.out, at, narrow<T>(row.normalise(map, at, h)));
        });
    } else if (a.output == norm_output::static_codes) {
        row.again([&](place at, const pack<T> &h) {
            store_static<PLAIN>(a.recipe, a.out, at, row.normalise(map, at, h));
        });
    } else if (a.output == norm_output::mx_packs) {
        const mxk_mx_codec codec = codec_of(a.mx);
        row.again([&](place at, const pack<T> &h) {
            const unsigned mask = group_mask(lanes_of(a.team), (a.width - at.column) / PACK);
            quantize_packs<T, 1>(a.mx, codec, mask, number * a.width + at.column,
                                 {narrow<T>(row.normalise(map, at, h))});
        });
    } else if constexpr (!PLAIN) {
        quantize_blocks<T>(a, number, lane, map);
    }
}

template <mxk_dtype T, row_access ACCESS>
static __global__ void __launch_bounds__(LARGEST_TEAM) normalise_rows(ARGUMENTS(norm_arguments) a) {
    const int64_t number = team_number(a.team);
    const int lane = lane_in(a.team);
    if (number >= a.rows) return;
    norm_row<T, ACCESS> row(a, number, lane);
    const mxk_row_map map = MXK_FIRST_ROW_MAP;
    mxk_row_totals totals{};
    row.form(summer<T>{map, totals});
    if (a.output != norm_output::none) finish_row(a, row, number, lane, team_totals(a, totals));
}

template <row_access ACCESS>
mxk_status launch_norm(const mxk_context *context, const norm_arguments &a) {
    return with_float(a.recipe.dtype, [&](auto type) {
        return launch(context, normalise_rows<type(), ACCESS>, a.rows * a.team, a,
                      block_for(a.team));
    });
}

mxk_status launch_any_norm(const mxk_context *context, const norm_arguments &a);

/* Both are for a job whose views are plain, and whose rows fit in registers. */
bool is_usual_norm(const norm_arguments &a);
mxk_status launch_usual_norm(const mxk_context *context, const norm_arguments &a);

#endif
