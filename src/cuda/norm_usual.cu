/* The norms as transformers call them: 16 bits, a weight, a residual or none, and a row wide enough
 * for a block of its own. With that known, a kernel has half the instructions of the general one in
 * norm_kernel.cuh. It gives the same bits, and leaves the hard rows to that one's code. */
#include "cuda/norm_kernel.cuh"

namespace {

template <mxk_dtype T> COLD void finish_hard_row(const norm_arguments &a, mxk_row_totals totals) {
    const int lane = int(threadIdx.x);
    __syncthreads(); /* since it sums across the block again */
    finish_row(a, norm_row<T, row_access::streamed>(a, blockIdx.x, lane), blockIdx.x, lane, totals);
}

/* Of this thread's pack i. */
DEVICE int column_of(int i) { return int(unsigned(i) * blockDim.x + threadIdx.x) * PACK; }

/* A team is rounded up by less than a warp, so its first two packs are always within the row. */
DEVICE bool is_inside(const norm_arguments &a, int i) {
    return i < HELD_PACKS / 2 || column_of(i) < int(a.width);
}

template <mxk_dtype T, format F>
DEVICE void quantize_row(const norm_arguments &a, const pack<T> (&y)[HELD_PACKS]) {
    quantize_held<F>(
        a.mx, y, [&](int i) { return blockIdx.x * a.width + column_of(i); },
        [&](int i) { return is_inside(a, i); });
}

/* Under format::other, the result is not quantised. */
template <mxk_dtype T, bool CENTRES, bool ADDS, format F>
__global__ void __launch_bounds__(LARGEST_TEAM, 1) normalise_usual(ARGUMENTS(norm_arguments) a) {
    const int64_t number = blockIdx.x;
    const auto row_of = [&](const view &own) {
        return own.data + 2 * number * own.lines.stride[0];
    };

    pack<T> h[HELD_PACKS] = {}, residuals[HELD_PACKS] = {};
    const uint8_t *x = row_of(a.x), *residual = row_of(a.residual);
    UNROLLED
    for (int i = 0; i < HELD_PACKS; i++) {
        if (is_inside(a, i)) h[i] = load_pack<T>(x, column_of(i));
        if (ADDS && is_inside(a, i)) residuals[i] = load_pack<T>(residual, column_of(i));
    }
    mxk_row_map map = MXK_FIRST_ROW_MAP;
    mxk_row_totals totals{};
    UNROLLED
    for (int i = 0; i < HELD_PACKS; i++) {
        if constexpr (ADDS) {
            floats sum = widen(h[i]);
            const floats term = widen(residuals[i]);
            EACH_ELEMENT (j) sum.at[j] += term.at[j];
            h[i] = narrow<T>(sum);
            if (a.residual_out.data && is_inside(a, i))
                store_pack(row_of(a.residual_out), column_of(i), h[i]);
        }
        summer<T>{map, totals}({number, column_of(i), PACK}, h[i]);
    }

    const auto add = [](double x, double y) { return x + y; };
    /* across_team is across_block and then the barrier that a second sum needs. */
    totals.sum = CENTRES ? across_team(LARGEST_TEAM, totals.sum, add) : 0;
    totals.squares = across_block(totals.squares, add);
    mxk_norm_recipe recipe = a.recipe;
    recipe.centres = CENTRES;
    const mxk_moments moments = mxk_moments_of(&recipe, totals, a.width);
    if (MXK_UNLIKELY(mxk_is_extreme(&recipe, totals, moments) ||
                     (CENTRES && mxk_has_large_mean(moments))))
        return finish_hard_row<T>(a, totals);
    map.centre = float(moments.mean);
    const mxk_row_stats stats = mxk_finish_map(&recipe, moments, false, &map);
    if (threadIdx.x == 0 && a.has_stats) store_stats(a, number, stats);

    pack<T> results[HELD_PACKS];
    UNROLLED
    for (int i = 0; i < HELD_PACKS; i++) {
        const int column = is_inside(a, i) ? column_of(i) : 0;
        const floats weight = widen(load_pack<T>(a.weight.data, column));
        floats y = widen(h[i]);
        EACH_ELEMENT (j) y.at[j] = mxk_normalised(&map, y.at[j]);
        if (recipe.round_before_weight) y = widen(narrow_roughly<T>(y));
        EACH_ELEMENT (j) y.at[j] *= weight.at[j] + recipe.weight_offset;
        if (CENTRES && a.norm_bias.data) {
            const floats shift = widen(load_pack<T>(a.norm_bias.data, column));
            EACH_ELEMENT (j) y.at[j] += shift.at[j];
        }
        results[i] = F == format::other ? narrow<T>(y) : narrow_roughly<T>(y);
        if (F == format::other && is_inside(a, i)) store_pack(row_of(a.out), column, results[i]);
    }
    if constexpr (F != format::other) quantize_row<T, F>(a, results);
}

template <mxk_dtype T, bool ADDS>
mxk_status launch_as(const mxk_context *context, const norm_arguments &a) {
    const auto run = [&](auto kernel) {
        return launch(context, kernel, a.rows * a.team, a, a.team);
    };
    if (a.recipe.centres) return run(normalise_usual<T, true, ADDS, format::other>);
    if (a.output == norm_output::values) return run(normalise_usual<T, false, ADDS, format::other>);
    return with_usual_format(a.mx.codec,
                             [&](auto own) { return run(normalise_usual<T, false, ADDS, own()>); });
}

} // namespace

bool is_usual_norm(const norm_arguments &a) {
    const bool centres = a.recipe.centres;
    const bool has_usual_output =
        a.output == norm_output::values ||
        (a.output == norm_output::mx_packs && !centres && format_of(a.mx.codec) != format::other);
    const bool has_usual_terms =
        !a.bias.data && (a.residual.data ? a.recipe.alpha == 1 : !a.residual_out.data);
    const bool has_usual_parameters =
        a.weight.bits == 16 && (!a.norm_bias.data || (centres && a.norm_bias.bits == 16));
    return a.recipe.dtype != MXK_F32 && a.team > WARP && has_usual_output && has_usual_terms &&
           has_usual_parameters;
}

mxk_status launch_usual_norm(const mxk_context *context, const norm_arguments &a) {
    return with_half(a.recipe.dtype, [&](auto type) {
        return (a.residual.data ? launch_as<type(), true> : launch_as<type(), false>)(context, a);
    });
}
