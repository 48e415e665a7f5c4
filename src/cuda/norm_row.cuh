/* One row of a norm, shared by a team of threads that take its packs in turn.
 *
 * A team's size follows from the width alone, and so does the order of the sums: a pack in f32,
 * then a thread's packs and the team's threads in f64. So strides and the kind of output change no
 * bit. */
#ifndef MXKIT_CUDA_NORM_ROW_CUH
#define MXKIT_CUDA_NORM_ROW_CUH

#include "cuda/mx_blocks.cuh"
#include "cuda/teams.cuh"
#include "cuda/views.cuh"

constexpr int HELD_PACKS = 4;

enum class norm_output { none, values, static_codes, mx_packs, mx_blocks };

enum class row_access {
    held,     /* every view is plain, and h stays in registers */
    streamed, /* likewise, but the row is too long for that, so each pass reads it again */
    any,      /* any strides and any output */
};

struct norm_arguments {
    mxk_norm_recipe recipe;
    int64_t rows, width;
    int team;
    norm_output output;
    view x, residual, bias, weight, norm_bias, out, residual_out;
    float *mean, *inv_std, *variance;
    bool has_stats; /* any of those */
    mx_blocks mx;
};

template <mxk_dtype T, row_access ACCESS> class norm_row {
    static constexpr bool HELD = ACCESS == row_access::held, PLAIN = ACCESS != row_access::any;

  public:
    __device__ norm_row(const norm_arguments &a, int64_t row, int lane)
        : a(a), row(row), lane(lane), held() {}

    /* The first pass: forms h, stores it, and calls body(place, h) on each pack. */
    template <class Body> __device__ __forceinline__ void form(Body body) {
        pack<T> residuals[HELD_PACKS]{};
        if constexpr (HELD) { /* all the loads go first, since a store could alias them */
            each_place([&](place at, int i) {
                held[i] = load<T, PLAIN>(a.x, at);
                residuals[i] = residual_at(at);
            });
        }
        each_place([&](place at, int i) {
            held[i] = HELD ? sum(at, held[i], residuals[i]) : sum_at(at);
            if (a.residual_out.data) store<T, PLAIN>(a.residual_out, at, held[i]);
            body(at, held[i]);
        });
    }

    /* Any later pass. */
    template <class Body> __device__ __forceinline__ void again(Body body) const {
        each_place([&](place at, int i) { body(at, HELD ? held[i] : reload(at)); });
    }

    /* In place, the residual is gone by now. */
    __device__ __forceinline__ pack<T> reload(place at) const {
        return a.residual_out.data ? load<T, PLAIN>(a.residual_out, at) : sum_at(at);
    }

    /* y, before its last rounding. */
    __device__ __forceinline__ floats normalise(const mxk_row_map &map, place at,
                                                const pack<T> &h) const {
        floats y = widen(h);
        EACH_ELEMENT (i) y.at[i] = mxk_normalised(&map, y.at[i]);
        if (a.recipe.round_before_weight) y = widen(narrow<T>(y));
        if (a.weight.data) {
            const floats weight = load_parameter<T, PLAIN>(a.weight, at);
            EACH_ELEMENT (i) y.at[i] *= weight.at[i] + a.recipe.weight_offset;
        }
        if (a.norm_bias.data) {
            const floats shift = load_parameter<T, PLAIN>(a.norm_bias, at);
            EACH_ELEMENT (i) y.at[i] += shift.at[i];
        }
        return y;
    }

    __device__ __forceinline__ place place_of(int64_t column) const {
        return {row, column, PLAIN ? PACK : int(mxk_min(PACK, a.width - column))};
    }

  private:
    template <class Body> __device__ __forceinline__ void each_place(Body body) const {
        if constexpr (HELD) {
            UNROLLED
            for (int i = 0; i < HELD_PACKS; i++) {
                const int column = (i * a.team + lane) * PACK;
                if (column < int(a.width)) body(place_of(column), i);
            }
        } else {
            for (int64_t number = lane; number * PACK < a.width; number += a.team)
                body(place_of(number * PACK), 0);
        }
    }

    __device__ __forceinline__ pack<T> residual_at(place at) const {
        return a.residual.data ? load<T, PLAIN>(a.residual, at) : pack<T>{};
    }

    __device__ __forceinline__ pack<T> sum_at(place at) const {
        return sum(at, load<T, PLAIN>(a.x, at), residual_at(at));
    }

    /* mxk_norm_sum, with the hardware's roundings, and without the terms that are absent. */
    __device__ __forceinline__ pack<T> sum(place at, const pack<T> &x,
                                           const pack<T> &residual) const {
        const mxk_norm_sum_order order = a.recipe.sum_order;
        const auto rounded = [&](const floats &own) {
            return order == MXK_NORM_SUM_IN_F32 ? own : widen(narrow<T>(own));
        };
        floats h = widen(x);
        const auto add = [&](const floats &term) {
            EACH_ELEMENT (i) h.at[i] += term.at[i];
            h = rounded(h);
        };
        if (a.bias.data && order == MXK_NORM_SUM_BIAS_FIRST)
            add(load_parameter<T, PLAIN>(a.bias, at));
        if (a.residual.data) {
            floats product = widen(residual);
            EACH_ELEMENT (i) product.at[i] *= a.recipe.alpha;
            add(rounded(product));
        }
        if (a.bias.data && order != MXK_NORM_SUM_BIAS_FIRST)
            add(load_parameter<T, PLAIN>(a.bias, at));
        return narrow<T>(h);
    }

    const norm_arguments &a;
    const int64_t row;
    const int lane;
    pack<T> held[HELD_PACKS];
};

#endif
