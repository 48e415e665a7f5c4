/* A norm's first pass: h, and its sums in the order that formats/norm.h fixes. */
#include "cpu/norm/simd/prefetch.h"
#include "cpu/tier.h"
#include "cpu/vec/pairs.h"

enum { STEP = MXK_ROW_LANES, PAIRS = STEP / PAIR };

typedef struct lanes {
    pair sums[PAIRS], squares[PAIRS];
} lanes;

MXK_INLINE void accumulate(lanes *own, int i, pair v, bool centres) {
    if (centres) own->sums[i] = add_pairs(own->sums[i], v);
    own->squares[i] =
        (pair){mul_add(v.a, v.a, own->squares[i].a), mul_add(v.b, v.b, own->squares[i].b)};
}

/* The tree of sums adds even lanes to odd ones last, so either order of a pair gives the same
 * result. */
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

/* What the loop does. The common forms get a copy of it each, with no branches. */
typedef unsigned form;
enum {
    CENTRES = 1 << 0,
    STORES = 1 << 1,
    STREAMS = 1 << 2,
    RESIDUAL = 1 << 3,
    WEIGHS = 1 << 4, /* alpha is not 1 */
    BIAS = 1 << 5,
    WIDE_BIAS = 1 << 6,
    STEPWISE = 1 << 7,
    BIAS_FIRST = 1 << 8,
    CAREFUL = 1 << 9,
};

static form form_of(const mxk_norm_recipe *recipe, const mxk_sum_pass *pass) {
    form f = recipe->centres ? CENTRES : 0;
    if (!pass->sum.data) return f;
    f |= pass->streamed.data ? STORES | STREAMS : STORES;
    if (pass->residual.data) f |= recipe->alpha == 1 ? RESIDUAL : RESIDUAL | WEIGHS;
    if (pass->bias.data) f |= pass->bias.dtype == recipe->dtype ? BIAS : BIAS | WIDE_BIAS;
    /* A single operation is the same in any order. */
    if (f & RESIDUAL && f & (WEIGHS | BIAS) && recipe->sum_order != MXK_NORM_SUM_IN_F32)
        f |= recipe->sum_order == MXK_NORM_SUM_BIAS_FIRST ? STEPWISE | BIAS_FIRST : STEPWISE;
    return pass->careful ? f | CAREFUL : f;
}

typedef struct row_in_hand {
    const uint8_t *x, *residual, *bias;
    uint8_t *sum, *streamed;
    float alpha;
} row_in_hand;

MXK_INLINE row_in_hand take_row(const mxk_sum_pass *pass, int64_t r, float alpha) {
    return (row_in_hand){mxk_row(pass->x, r),   mxk_row(pass->residual, r), pass->bias.data,
                         mxk_row(pass->sum, r), mxk_row(pass->streamed, r), alpha};
}

MXK_INLINE pair between_steps(mxk_dtype dtype, form f, pair p) {
    return f & STEPWISE ? round_pair(dtype, f & CAREFUL ? canonical(p) : p) : p;
}

/* h, before its last rounding. */
MXK_INLINE pair add_terms(mxk_dtype dtype, form f, const row_in_hand *row, int64_t at, int left) {
    pair h = load_pair(dtype, false, row->x, at, left), bias = h;
    if (f & BIAS) bias = load_pair(dtype, f & WIDE_BIAS, row->bias, at, left);
    if (f & BIAS && f & BIAS_FIRST) h = between_steps(dtype, f, add_pairs(h, bias));
    if (f & RESIDUAL) {
        pair product = load_pair(dtype, false, row->residual, at, left);
        if (f & WEIGHS)
            product = between_steps(dtype, f, mul_pairs(both(splatf(row->alpha)), product));
        h = add_pairs(h, product);
    }
    if (f & BIAS && !(f & BIAS_FIRST)) h = add_pairs(between_steps(dtype, f, h), bias);
    return f & CAREFUL ? canonical(h) : h;
}

MXK_INLINE void step(mxk_dtype dtype, form f, const row_in_hand *row, int64_t at, store_mode mode,
                     lanes *own) {
    pair h[PAIRS];
    packed sums[PAIRS];
    UNROLLED
    for (int64_t i = 0; i < PAIRS; i++) h[i] = add_terms(dtype, f, row, at + i * PAIR, PAIR);
    UNROLLED
    for (int i = 0; i < PAIRS; i++) sums[i] = pack_pair(dtype, h[i]);
    if (f & STORES) store_packed(dtype, row->sum, at, sums, STEP, STORE_CACHED);
    if (f & STREAMS) store_packed(dtype, row->streamed, at, sums, STEP, mode);
    UNROLLED
    for (int i = 0; i < PAIRS; i++)
        accumulate(own, i, f & STORES ? unpack_pair(dtype, sums[i]) : h[i], f & CENTRES);
}

/* Stores h for the elements after the last whole step. Their sums are left to sum_steps. */
MXK_INLINE void store_tails(mxk_dtype dtype, form f, float alpha, const mxk_sum_pass pass) {
    for (int64_t r = 0; r < pass.rows; r++) {
        const row_in_hand row = take_row(&pass, r, alpha);
        for (int64_t at = pass.width & -STEP; at < pass.width; at += PAIR) {
            const int left = (int)mxk_min(pass.width - at, PAIR);
            const packed sum = pack_pair(dtype, add_terms(dtype, f, &row, at, left));
            store_packed(dtype, row.sum, at, &sum, left, STORE_CACHED);
            if (f & STREAMS) store_packed(dtype, row.streamed, at, &sum, left, STORE_CACHED);
        }
    }
}

MXK_INLINE void sum_steps(mxk_dtype dtype, form f, float alpha, const mxk_sum_pass pass,
                          mxk_row_totals *totals) {
    const int size = mxk_float_bytes(dtype);
    for (int64_t r = 0; r < pass.rows; r++) {
        const row_in_hand row = take_row(&pass, r, alpha);
        const store_mode mode = store_mode_for(row.streamed, VEC_BYTES, true);
        for (int64_t at = 0; at < pass.width;) {
            const int64_t end = mxk_min(at + mxk_row_chunk(dtype), pass.width);
            lanes own = {0};
#pragma GCC unroll 1
            for (; at + STEP <= end; at += STEP) {
                prefetch_upcoming(&pass.upcoming, r, at * size, STEP * size);
                step(dtype, f, &row, at, mode, &own);
            }
            if (at < end) prefetch_upcoming(&pass.upcoming, r, at * size, STEP * size);
            UNROLLED
            for (int i = 0; i < PAIRS; i++, at += PAIR)
                if (at < end)
                    accumulate(
                        &own, i,
                        load_pair(dtype, false, f & STORES ? row.sum : row.x, at, (int)(end - at)),
                        f & CENTRES);
            add_lanes(dtype, &own, f & CENTRES, &totals[r]);
            at = end;
        }
    }
}

MXK_INLINE void sum_rows_of(mxk_dtype dtype, const mxk_norm_recipe *recipe,
                            const mxk_sum_pass *pass, mxk_row_totals *totals) {
    const form f = form_of(recipe, pass);
    if (f & STORES && pass->width % STEP) store_tails(dtype, f, recipe->alpha, *pass);
#define FORM(flags)                                \
    case flags:                                    \
        sum_steps(dtype, flags, 1, *pass, totals); \
        break
#define COMMON_FORM(flags) \
    FORM(flags);           \
    FORM((flags) | CENTRES)
#define PADDLE_FORM(flags)    \
    FORM((flags) | STEPWISE); \
    FORM((flags) | STEPWISE | BIAS_FIRST | CENTRES)
    switch (f) {
        COMMON_FORM(0);
        COMMON_FORM(RESIDUAL | STORES);
        COMMON_FORM(RESIDUAL | STORES | STREAMS);
        COMMON_FORM(RESIDUAL | BIAS | STORES);
        COMMON_FORM(RESIDUAL | BIAS | STORES | STREAMS);
        PADDLE_FORM(RESIDUAL | BIAS | STORES);
        PADDLE_FORM(RESIDUAL | BIAS | STORES | STREAMS);
    default: sum_steps(dtype, f, recipe->alpha, *pass, totals);
    }
}

static void sum_rows(const mxk_norm_recipe *recipe, const mxk_sum_pass *pass,
                     mxk_row_totals *totals) {
    WITH_DTYPE(recipe->dtype, sum_rows_of, recipe, pass, totals);
}

/* `value` for each element that is left, and zeros after, as a load of an array of it gives. */
MXK_INLINE pair splat_first(mxk_dtype dtype, float value, int left) {
    const pair copies = both(splatf(value));
    return left >= PAIR ? copies : load_pair(dtype, true, (const uint8_t *)&copies, 0, left);
}

MXK_INLINE void deviation_step(mxk_dtype dtype, const uint8_t *values, int64_t at, int left,
                               const mxk_row_map *map, lanes *own) {
    UNROLLED
    for (int i = 0; i < PAIRS; i++, at += PAIR, left -= PAIR) {
        if (left <= 0) break;
        const pair shift = splat_first(dtype, -map->centre, left);
        const pair v =
            mul_pairs(load_pair(dtype, false, values, at, left), both(splatf(map->prescale)));
        accumulate(own, i, add_pairs(v, shift), true);
    }
}

MXK_INLINE void sum_deviations_of(mxk_dtype dtype, const uint8_t *values, int64_t count,
                                  const mxk_row_map map, mxk_row_totals *totals) {
    for (int64_t at = 0; at < count;) {
        const int64_t end = mxk_min(at + mxk_row_chunk(dtype), count);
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
    /* Adding 1 to an exponent field of all ones carries into the sign bit. */
    return !any_bit(add16(largest, and_not(field, shl16(field, 1))) & splat16(0x8000));
}

void TIER(mxk_install_norm_sum)(mxk_microkernels *table) {
    table->sum_rows = sum_rows;
    table->sum_deviations = sum_deviations;
    table->all_finite = all_finite;
}
