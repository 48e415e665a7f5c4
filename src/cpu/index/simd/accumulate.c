/* The puts that reduce f32, f16 and bf16 in accumulators. Other dtypes are left to scalar. */
#include "cpu/scalar.h"
#include "cpu/tier.h"
#include "cpu/vec/lanes.h"
#include "cpu/vec/masked.h"
#include "cpu/vec/pairs.h"

/* A vecf, widened. GCC passes a vector of two registers through the stack unless it is only
 * converted, so the arithmetic is on its halves. */
typedef double f64_lanes_twice __attribute__((vector_size(2 * VEC_BYTES)));
typedef union doubles {
    f64_lanes_twice whole;
    lanes_f64 halves[2];
} doubles;

MXK_INLINE lanes_f64 load_f64(const uint8_t *p) { return (lanes_f64)vec_load(p); }

/* A mean of fewer terms cannot round past FLT_MAX, which mxk_narrow_mean has to allow for. */
enum { MOST_TERMS = 1 << 29 };

static bool is_in_lanes(const mxk_reduction *reduction) {
    return mxk_accumulator_for(reduction) <= MXK_ACC_F64;
}

/* The next three are formats/accumulator.h, on VEC_LANES accumulators. */
MXK_INLINE void start_lanes(mxk_accumulator_type type, uint8_t *accumulators, vecf v) {
    if (type == MXK_ACC_F32) {
        vec_store(accumulators, as_bits(v));
        return;
    }
    const doubles wide = {__builtin_convertvector(v, f64_lanes_twice)};
    vec_store(accumulators, (vec)wide.halves[0]);
    vec_store(accumulators + VEC_BYTES, (vec)wide.halves[1]);
}

MXK_INLINE void add_lanes(mxk_accumulator_type type, mxk_reduce reduce, uint8_t *accumulators,
                          vecf v) {
    if (type == MXK_ACC_F64) {
        const doubles wide = {__builtin_convertvector(v, f64_lanes_twice)};
        vec_store(accumulators, (vec)(load_f64(accumulators) + wide.halves[0]));
        vec_store(accumulators + VEC_BYTES,
                  (vec)(load_f64(accumulators + VEC_BYTES) + wide.halves[1]));
    } else if (reduce == MXK_REDUCE_MUL) {
        vec_store(accumulators, as_bits(vecf_load(accumulators) * v));
    } else {
        vec_store(accumulators, as_bits(vecf_load(accumulators) + v));
    }
}

/* Gives floats that are ready to be rounded to `dtype`. `terms` has 32-bit lanes. */
MXK_INLINE vecf finish_lanes(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                             const uint8_t *accumulators, vec terms) {
    if (type == MXK_ACC_F32) {
        vecf totals = vecf_load(accumulators);
        if (reduce == MXK_REDUCE_MEAN) totals /= i32_to_floats(terms);
        return replace_nan(totals, MXK_F32_NAN);
    }
    doubles means = {__builtin_convertvector((lanes_i32)terms, f64_lanes_twice)};
    UNROLLED
    for (int i = 0, at = 0; i < 2; i++, at += VEC_BYTES) {
        const lanes_u64 bits = (lanes_u64)(load_f64(accumulators + at) / means.halves[i]);
        means.halves[i] = (lanes_f64)(dtype == MXK_F32 ? bits : MXK_ROUND_TO_ODD(bits));
    }
    return replace_nan(__builtin_convertvector(means.whole, vecf), MXK_F32_NAN);
}

MXK_INLINE float load_one_f16(const uint8_t *element) {
    return half_to_float((uint16_t)mxk_load_integer(MXK_F16, element));
}

/* Scalar's loop, with f16 converted in hardware. */
MXK_INLINE void add_halves(mxk_accumulator_type type, bool include_self,
                           const mxk_element_moves *moves, const mxk_hit_counts hits,
                           const int64_t *slots) {
    MXK_EACH_MOVE(moves, 2,
                  mxk_accumulate_float(type, false, &hits, slots[update],
                                       include_self ? load_one_f16(element) : -0.0F,
                                       load_one_f16(value)));
}

static void accumulate(const mxk_reduction *reduction, const mxk_element_moves *moves,
                       const mxk_hit_counts *hits, const int64_t *slots) {
    if (reduction->dtype != MXK_F16 || reduction->reduce == MXK_REDUCE_MUL)
        mxk_scalar_accumulate(reduction, moves, hits, slots);
    else if (mxk_accumulator_for(reduction) == MXK_ACC_F32)
        add_halves(MXK_ACC_F32, reduction->include_self, moves, *hits, slots);
    else
        add_halves(MXK_ACC_F64, reduction->include_self, moves, *hits, slots);
}

/* Narrows VEC_LANES counts to 32 bits. False if one is too large. */
MXK_INLINE bool load_counts(const int64_t *counts, vec *narrow) {
    const vec first = vec_load(counts), second = vec_load(counts + VEC_LANES / 2);
    *narrow = as_bits(alternate_lanes(as_floats(first), as_floats(second), false));
    return !any_bit((first | second) & splat64(~(uint64_t)(MOST_TERMS - 1)));
}

/* For hit counts whose slots lie as their elements do. Sets how many of them it has finished. */
MXK_INLINE void finish_dense(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                             bool include_self, const mxk_hit_counts hits, uint8_t *lines,
                             int64_t *finished) {
    const int64_t size = mxk_float_bytes(dtype), bytes = mxk_accumulator_bytes(type);
    const vec self = splat32(include_self);
    int64_t slot = 0;
    for (vec m, n; slot + PAIR <= hits.slots; slot += PAIR) {
        if (!load_counts(hits.counts + slot, &m) ||
            !load_counts(hits.counts + slot + VEC_LANES, &n))
            break;
        const uint8_t *own = hits.accumulators + slot * bytes;
        const vecf a = finish_lanes(type, dtype, reduce, own, add32(m, self));
        const vecf b = finish_lanes(type, dtype, reduce, own + VEC_LANES * bytes, add32(n, self));
        const vec a_used = (vec)((lanes_i32)m > 0), b_used = (vec)((lanes_i32)n > 0);
        uint8_t *elements = lines + (hits.lowest + slot) * size;
        if (dtype == MXK_F32) {
            store_where(4, elements, as_bits(a), a_used);
            store_where(4, elements + VEC_BYTES, as_bits(b), b_used);
        } else {
            store_where(2, elements, dtype == MXK_F16 ? floats_to_f16(a, b) : floats_to_bf16(a, b),
                        low_halves(a_used, b_used));
        }
    }
    *finished = slot;
}

static void finish(const mxk_reduction *reduction, const mxk_hit_counts *hits, uint8_t *lines) {
    int64_t finished = 0;
    if (!hits->hashed && is_in_lanes(reduction))
        MXK_WITH_FLOAT_ACCUMULATOR(reduction, finish_dense, reduction->include_self, *hits, lines,
                                   &finished);
    mxk_scalar_finish_from(reduction, hits, finished, lines);
}

/* Runs `statement` for each pair of a row: the one from `at`, which has `left` elements. */
#define EACH_PAIR(width, statement)                                        \
    do {                                                                   \
        int64_t at = 0;                                                    \
        _Pragma("GCC unroll 1") for (; at + PAIR <= (width); at += PAIR) { \
            const int left = PAIR;                                         \
            statement;                                                     \
        }                                                                  \
        const int left = (int)((width)-at);                                \
        if (left) {                                                        \
            statement;                                                     \
        }                                                                  \
    } while (0)

/* These three keep a pair's accumulators in the order of its dtype. */
MXK_INLINE void start_pair(mxk_accumulator_type type, uint8_t *accumulators, int64_t at, pair p) {
    start_lanes(type, accumulators + at * mxk_accumulator_bytes(type), p.a);
    start_lanes(type, accumulators + (at + VEC_LANES) * mxk_accumulator_bytes(type), p.b);
}

MXK_INLINE void add_pair(mxk_accumulator_type type, mxk_reduce reduce, uint8_t *accumulators,
                         int64_t at, pair p) {
    add_lanes(type, reduce, accumulators + at * mxk_accumulator_bytes(type), p.a);
    add_lanes(type, reduce, accumulators + (at + VEC_LANES) * mxk_accumulator_bytes(type), p.b);
}

MXK_INLINE void finish_pair(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                            const uint8_t *accumulators, vec terms, uint8_t *row, int64_t at,
                            int left) {
    const int64_t bytes = mxk_accumulator_bytes(type);
    const pair p = {
        finish_lanes(type, dtype, reduce, accumulators + at * bytes, terms),
        finish_lanes(type, dtype, reduce, accumulators + (at + VEC_LANES) * bytes, terms)};
    const packed results[2] = {pack_pair(dtype, p)};
    store_packed_as(dtype, row, at, results, left, STORE_CACHED);
}

/* Loads a pair of `row`, and prefetches that of `next`. */
MXK_INLINE pair load_ahead(mxk_dtype dtype, const uint8_t *row, const uint8_t *next, int64_t at,
                           int left) {
    prefetch(next, at * mxk_float_bytes(dtype), PAIR * mxk_float_bytes(dtype));
    return load_pair(dtype, false, row, at, left);
}

MXK_INLINE void fold_each(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                          bool include_self, const mxk_row_folds rows) {
    const int64_t size = mxk_float_bytes(dtype), bytes = rows.width * size;
    const int64_t ahead = mxk_rows_ahead(bytes);
    const pair identity = both(splatf(reduce == MXK_REDUCE_MUL ? 1.0F : -0.0F));
    uint8_t *own = rows.accumulators;
    for (int64_t r = 0, begin = rows.begin; r < rows.count; begin = rows.ends[r++]) {
        uint8_t *target = rows.target + rows.target_offsets[r] * size;
        const uint8_t *next =
            rows.target + rows.target_offsets[mxk_min(r + ahead, rows.count - 1)] * size;
        mxk_prefetch(next, bytes - 1);
        EACH_PAIR(rows.width,
                  start_pair(type, own, at,
                             include_self ? load_ahead(dtype, target, next, at, left) : identity));
        for (int64_t update = begin; update < rows.ends[r]; update++) {
            const uint8_t *source = rows.source + rows.source_offsets[update] * size;
            if (rows.repeats) {
                const pair copies = both(splatf(mxk_load_float(dtype, source, 0)));
                for (int64_t at = 0; at < rows.width; at += PAIR)
                    add_pair(type, reduce, own, at, copies);
                continue;
            }
            next = rows.source +
                   rows.source_offsets[mxk_min(update + ahead, rows.source_count - 1)] * size;
            mxk_prefetch(next, bytes - 1);
            EACH_PAIR(rows.width,
                      add_pair(type, reduce, own, at, load_ahead(dtype, source, next, at, left)));
        }
        const vec terms = splat32((uint32_t)(rows.ends[r] - begin + include_self));
        EACH_PAIR(rows.width, finish_pair(type, dtype, reduce, own, terms, target, at, left));
    }
}

static void fold_rows(const mxk_reduction *reduction, const mxk_row_folds *rows) {
    if (is_in_lanes(reduction) && rows->source_count < MOST_TERMS)
        MXK_WITH_FLOAT_ACCUMULATOR(reduction, fold_each, reduction->include_self, *rows);
    else
        mxk_scalar_fold_rows(reduction, rows);
}

void TIER(mxk_install_accumulate)(mxk_microkernels *table) {
    _Static_assert((int)PAIR <= (int)MXK_FOLD_STEP, "a row's last pair needs whole accumulators");
    table->accumulate = accumulate;
    table->finish = finish;
    table->fold_rows = fold_rows;
}
