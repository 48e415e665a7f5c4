/* A norm's second pass: y, as values or as static codes. */
#include "cpu/simd/float_encoder.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/tier.h"

enum { STEP = VEC_BYTES }; /* a vector of codes */

/* What a row's loop branches on. The common forms are constants, and have a copy of it each. */
typedef struct form {
    mxk_dtype dtype, element;
    bool centres, rounds, weight, norm_bias;
    bool offsets, wide_weight, wide_norm_bias, careful;
} form;

typedef struct quantiser {
    vecf multiplier, scale, min, max;
    vec tie_break; /* as in float_encoder */
    float_encoder e4m3;
} quantiser;

typedef struct row_in_hand {
    const uint8_t *sum, *weight, *norm_bias, *upcoming;
    uint8_t *out;
    store_mode mode;
    vecf zoom, centre, inv_std, correction, weight_offset;
} row_in_hand;

MXK_INLINE vecf normalise(form f, const row_in_hand *row, vecf h) {
    if (f.careful) h *= row->zoom;
    if (!f.centres) return h * row->inv_std;
    return mul_add(h - row->centre, row->inv_std, row->correction);
}

MXK_INLINE pair values_at(form f, const row_in_hand *row, int64_t at, int left) {
    const pair h = load_pair(f.dtype, false, row->sum, at, left);
    pair y = {normalise(f, row, h.a), normalise(f, row, h.b)};
    if (f.rounds) y = round_pair(f.dtype, f.careful ? canonical(y) : y);
    if (f.weight) {
        const pair weight = load_pair(f.dtype, f.wide_weight, row->weight, at, left);
        y = mul_pairs(y, f.offsets ? add_pairs(weight, both(row->weight_offset)) : weight);
    }
    if (f.norm_bias)
        y = add_pairs(y, load_pair(f.dtype, f.wide_norm_bias, row->norm_bias, at, left));
    return y;
}

MXK_INLINE vec pack_to_bytes(const vec lanes[4]) {
    return in_order(pack_i16(pack_i32(lanes[0], lanes[1]), pack_i32(lanes[2], lanes[3])));
}

MXK_INLINE vec static_codes(form f, const quantiser *quant, pair first, pair second) {
    const bool woven = f.dtype == MXK_BF16, integer = f.element == MXK_I8;
    const vecf y[4] = {first.a, woven ? second.a : first.b, woven ? first.b : second.a, second.b};
    vec lanes[4], is_nan[4];
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const vecf quotient = y[i] * quant->multiplier / quant->scale;
        lanes[i] = as_bits(min_floats(max_floats(quotient, quant->min), quant->max));
        if (integer) lanes[i] = floats_to_i32(as_floats(lanes[i] | quant->tie_break));
        is_nan[i] = sub32(splat32(MXK_F32_INF), as_bits(quotient) & splat32(MXK_F32_MAGNITUDE));
    }
    vec codes = integer ? pack_to_bytes(lanes) : encode_nearest(&quant->e4m3, lanes);
    if (f.careful)
        codes = if_negative_i8(pack_to_bytes(is_nan), splat8(integer ? 0 : MXK_E4M3_NAN), codes);
    return woven ? reweave(codes) : codes;
}

MXK_INLINE void step(form f, const quantiser *quant, const row_in_hand *row, int64_t at, int left) {
    const int size = mxk_float_bytes(f.dtype);
    prefetch(row->upcoming, at * size, STEP * size);
    const pair first = values_at(f, row, at, left);
    const pair second = values_at(f, row, at + PAIR, left - PAIR);
    if (f.element != f.dtype) {
        store_bounded(row->out, at, static_codes(f, quant, first, second), left, row->mode);
        return;
    }
    store_pair(f.dtype, row->out, at, f.careful ? canonical(first) : first, left, row->mode);
    store_pair(f.dtype, row->out, at + PAIR, f.careful ? canonical(second) : second, left - PAIR,
               row->mode);
}

MXK_INLINE void scale_rows_as(form f, const mxk_norm_recipe *recipe, const mxk_scale_pass pass,
                              const mxk_row_map *maps) {
    const quantiser quant = {
        .multiplier = splatf(recipe->multiplier),
        .scale = splatf(recipe->scale),
        .min = splatf(recipe->min),
        .max = splatf(recipe->max),
        .tie_break = splat32(recipe->rounding == MXK_ROUNDING_ROUND),
        .e4m3 = make_float_encoder(&(mxk_mx_codec){.element = *MXK_ELEMENT_E4M3}),
    };
    for (int64_t r = 0; r < pass.rows; r++) {
        uint8_t *out = pass.out.data + r * pass.out.pitch;
        const row_in_hand row = {
            .sum = pass.sum.data + r * pass.sum.pitch,
            .weight = pass.weight.data,
            .norm_bias = pass.norm_bias.data,
            .upcoming = mxk_row(pass.upcoming, r),
            .out = out,
            .mode = store_mode_for(out, VEC_BYTES, pass.stream),
            .zoom = splatf(maps[r].zoom),
            .centre = splatf(maps[r].centre),
            .inv_std = splatf(maps[r].inv_std),
            .correction = splatf(maps[r].correction),
            .weight_offset = splatf(recipe->weight_offset),
        };
        int64_t at = 0;
        for (; at + STEP <= pass.width; at += STEP) step(f, &quant, &row, at, STEP);
        if (at < pass.width) step(f, &quant, &row, at, (int)(pass.width - at));
    }
}

MXK_INLINE void scale_rows_of(mxk_dtype dtype, const mxk_norm_recipe *recipe,
                              const mxk_scale_pass *pass, const mxk_row_map *maps) {
    const form f = {
        .dtype = dtype,
        .element = recipe->element,
        .centres = recipe->centres,
        .rounds = recipe->round_before_weight && dtype != MXK_F32,
        .weight = pass->weight.data,
        .norm_bias = pass->norm_bias.data,
        .offsets = recipe->weight_offset != 0,
        .wide_weight = pass->weight.data && pass->weight.dtype != dtype,
        .wide_norm_bias = pass->norm_bias.data && pass->norm_bias.dtype != dtype,
        .careful = pass->careful,
    };
    const bool plain = f.weight && f.norm_bias == f.centres && !f.rounds && !f.offsets &&
                       !f.wide_weight && !f.wide_norm_bias && !f.careful;
#define RUN(...) \
    scale_rows_as((form){.dtype = dtype, .weight = true, __VA_ARGS__}, recipe, *pass, maps)
#define RUN_EITHER_NORM(...) \
    (f.centres ? RUN(.centres = true, .norm_bias = true, __VA_ARGS__) : RUN(__VA_ARGS__))
    if (plain && f.element == dtype)
        RUN_EITHER_NORM(.element = dtype);
    else if (plain && f.element == MXK_I8)
        RUN_EITHER_NORM(.element = MXK_I8);
    else
        scale_rows_as(f, recipe, *pass, maps);
}

static void scale_rows(const mxk_norm_recipe *recipe, const mxk_scale_pass *pass,
                       const mxk_row_map *maps) {
    WITH_DTYPE(recipe->dtype, scale_rows_of, recipe, pass, maps);
}

void TIER(mxk_install_norm_scale)(mxk_microkernels *table) { table->scale_rows = scale_rows; }
