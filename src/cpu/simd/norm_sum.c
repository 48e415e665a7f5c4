/* A norm's first pass: h, and its sums in the order that formats/norm.h fixes. */
#include "cpu/simd/pairs.h"
#include "cpu/simd/tier.h"

enum { STEP = MXK_SUM_LANES, PAIRS = STEP / PAIR };

typedef struct lanes {
    pair sums[PAIRS], squares[PAIRS];
} lanes;

MXK_INLINE void accumulate(lanes *own, int i, pair v, bool centres) {
    if (centres) own->sums[i] = add_pairs(own->sums[i], v);
    own->squares[i] =
        (pair){mul_add(v.a, v.a, own->squares[i].a), mul_add(v.b, v.b, own->squares[i].b)};
}

/* Halving reaches even against odd last of all, so either order of a pair gives the same tree. */
MXK_INLINE double total_of(mxk_dtype dtype, pair parts[PAIRS]) {
    UNROLLED
    for (int half = PAIRS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) parts[i] = add_pairs(parts[i], parts[i + half]);
    const pair p = parts[0];
    return (double)(dtype == MXK_BF16 ? sum_lanes(p.a) + sum_lanes(p.b) : sum_lanes(p.a + p.b));
}

MXK_INLINE void add_lanes(mxk_dtype dtype, lanes *own, bool centres, mxk_row_totals *totals) {
    if (centres) totals->sum += total_of(dtype, own->sums);
    totals->squares += total_of(dtype, own->squares);
}

/* What a row's loop branches on. The common forms are constants, and have a copy of it each. */
typedef struct form {
    mxk_dtype dtype;
    bool centres, residual, bias, stores, streams;
    bool weighs, wide_bias, careful;
    mxk_sum_order order;
} form;

typedef struct row_in_hand {
    const uint8_t *x, *residual, *bias, *upcoming;
    uint8_t *sum, *streamed;
    store_mode mode;
    vecf alpha;
} row_in_hand;

MXK_INLINE pair between_steps(form f, pair p) {
    if (f.order == MXK_SUM_IN_F32) return p;
    return round_pair(f.dtype, f.careful ? canonical(p) : p);
}

/* h, before its last rounding. */
MXK_INLINE pair add_terms(form f, const row_in_hand *row, int64_t at, int left) {
    const bool bias_first = f.order == MXK_SUM_BIAS_FIRST;
    pair h = load_pair(f.dtype, false, row->x, at, left);
    if (f.bias && bias_first)
        h = between_steps(f, add_pairs(h, load_pair(f.dtype, f.wide_bias, row->bias, at, left)));
    if (f.residual) {
        pair product = load_pair(f.dtype, false, row->residual, at, left);
        if (f.weighs) product = between_steps(f, mul_pairs(both(row->alpha), product));
        h = add_pairs(h, product);
    }
    if (f.bias && !bias_first)
        h = add_pairs(between_steps(f, h), load_pair(f.dtype, f.wide_bias, row->bias, at, left));
    return f.careful ? canonical(h) : h;
}

MXK_INLINE void step(form f, const row_in_hand *row, int64_t at, int left, lanes *own) {
    const int size = mxk_float_bytes(f.dtype);
    prefetch(row->upcoming, at * size, STEP * size);
    UNROLLED
    for (int i = 0; i < PAIRS; i++, at += PAIR, left -= PAIR) {
        if (left <= 0) break;
        const pair h = add_terms(f, row, at, left);
        if (f.stores) store_pair(f.dtype, row->sum, at, h, left, STORE_CACHED);
        if (f.streams) store_pair(f.dtype, row->streamed, at, h, left, row->mode);
        accumulate(own, i, f.stores ? round_pair(f.dtype, h) : h, f.centres);
    }
}

MXK_INLINE void sum_rows_as(form f, float alpha, const mxk_sum_pass pass, mxk_row_totals *totals) {
    for (int64_t r = 0; r < pass.rows; r++) {
        row_in_hand row = {
            .x = pass.x.data + r * pass.x.pitch,
            .residual = mxk_row(pass.residual, r),
            .bias = pass.bias.data,
            .upcoming = mxk_row(pass.upcoming, r),
            .sum = mxk_row(pass.sum, r),
            .streamed = mxk_row(pass.streamed, r),
            .alpha = splatf(alpha),
        };
        row.mode = store_mode_for(row.streamed, VEC_BYTES, true);
        for (int64_t at = 0; at < pass.width;) {
            const int64_t end = mxk_min(at + MXK_SUM_CHUNK, pass.width);
            lanes own = {0};
            for (; at + STEP <= end; at += STEP) step(f, &row, at, STEP, &own);
            if (at < end) step(f, &row, at, (int)(end - at), &own);
            add_lanes(f.dtype, &own, f.centres, &totals[r]);
            at = end;
        }
    }
}

MXK_INLINE void sum_rows_of(mxk_dtype dtype, const mxk_norm_recipe *recipe,
                            const mxk_sum_pass *pass, mxk_row_totals *totals) {
    const form f = {
        .dtype = dtype,
        .centres = recipe->centres,
        .residual = pass->residual.data,
        .bias = pass->bias.data,
        .stores = pass->sum.data,
        .streams = pass->streamed.data,
        .weighs = recipe->alpha != 1,
        .wide_bias = pass->bias.data && pass->bias.dtype != dtype,
        .careful = pass->careful,
        .order = recipe->sum_order,
    };
    const bool plain = !f.weighs && !f.wide_bias && !f.careful && f.order == MXK_SUM_IN_F32;
#define RUN(...) sum_rows_as((form){.dtype = dtype, __VA_ARGS__}, 1, *pass, totals)
#define RUN_EITHER_NORM(...) (f.centres ? RUN(.centres = true, __VA_ARGS__) : RUN(__VA_ARGS__))
    if (!f.stores)
        RUN_EITHER_NORM(.stores = false);
    else if (plain && f.residual && f.bias)
        RUN_EITHER_NORM(.residual = true, .bias = true, .stores = true, .streams = f.streams);
    else if (plain && f.residual)
        RUN_EITHER_NORM(.residual = true, .stores = true, .streams = f.streams);
    else
        sum_rows_as(f, recipe->alpha, *pass, totals);
}

static void sum_rows(const mxk_norm_recipe *recipe, const mxk_sum_pass *pass,
                     mxk_row_totals *totals) {
    WITH_DTYPE(recipe->dtype, sum_rows_of, recipe, pass, totals);
}

MXK_INLINE void deviation_step(mxk_dtype dtype, const uint8_t *values, int64_t at, int left,
                               const mxk_row_map *map, lanes *own) {
    UNROLLED
    for (int i = 0; i < PAIRS; i++, at += PAIR, left -= PAIR) {
        if (left <= 0) break;
        pair shift = both(splatf(-map->centre));
        if (left < PAIR) { /* the lanes past the end must stay zero */
            const pair copies = shift;
            shift = load_pair(dtype, true, (const uint8_t *)&copies, 0, left);
        }
        const pair v =
            mul_pairs(load_pair(dtype, false, values, at, left), both(splatf(map->zoom)));
        accumulate(own, i, add_pairs(v, shift), true);
    }
}

MXK_INLINE void sum_deviations_of(mxk_dtype dtype, const uint8_t *values, int64_t count,
                                  const mxk_row_map map, mxk_row_totals *totals) {
    for (int64_t at = 0; at < count;) {
        const int64_t end = mxk_min(at + MXK_SUM_CHUNK, count);
        lanes own = {0};
        for (; at + STEP <= end; at += STEP) deviation_step(dtype, values, at, STEP, &map, &own);
        if (at < end) deviation_step(dtype, values, at, (int)(end - at), &map, &own);
        add_lanes(dtype, &own, true, totals);
        at = end;
    }
}

static void sum_deviations(mxk_dtype dtype, const uint8_t *values, int64_t count,
                           const mxk_row_map *map, mxk_row_totals *totals) {
    WITH_DTYPE(dtype, sum_deviations_of, values, count, *map, totals);
}

static bool all_finite(mxk_dtype dtype, const uint8_t *values, int64_t count) {
    const int64_t bytes = count * mxk_float_bytes(dtype), whole = bytes & -VEC_BYTES;
    const vec field =
        dtype == MXK_F32 ? splat32(MXK_F32_INF) : splat16(dtype == MXK_F16 ? 0x7C00 : 0x7F80);
    vec largest = load_bounded(values, whole, (int)(bytes - whole)) & field;
#pragma GCC unroll 4
    for (int64_t at = 0; at < whole; at += VEC_BYTES)
        largest = max_u16(largest, vec_load(values + at) & field);
    /* The field's lowest bit carries a full one into the sign. */
    return !any_bit(add16(largest, and_not(field, shl16(field, 1))) & splat16(0x8000));
}

void TIER(mxk_install_norm_sum)(mxk_microkernels *table) {
    table->sum_rows = sum_rows;
    table->sum_deviations = sum_deviations;
    table->all_finite = all_finite;
}
