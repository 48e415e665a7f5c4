/* What the micro-kernels of put_along_axis and take_along_axis are given. Offsets count elements.
 */
#ifndef MXKIT_CPU_INDEX_KERNELS_H
#define MXKIT_CPU_INDEX_KERNELS_H

#include "cpu/index/hit_counts.h"
#include "cpu/vec/prefetch.h"
#include "formats/accumulator.h"

/* Flat int32 or int64 indices, into lines whose length is 1 or more. */
typedef struct mxk_indices {
    const uint8_t *data;
    int size;
    int64_t count, length;
} mxk_indices;

MXK_INLINE int64_t mxk_index_at(const mxk_indices *indices, int64_t i) {
    return indices->size == 8 ? mxk_load_integer(MXK_I64, indices->data + 8 * i)
                              : mxk_load_integer(MXK_I32, indices->data + 4 * i);
}

/* The same, counted from the start of the line. */
MXK_INLINE int64_t mxk_wrapped_index_at(const mxk_indices *indices, int64_t i) {
    const int64_t index = mxk_index_at(indices, i);
    return index < 0 ? index + indices->length : index;
}

/* What a run of indices needs: nothing, wrapping of negative ones, or refusal. */
typedef enum mxk_index_kind { MXK_INDICES_PLAIN, MXK_INDICES_WRAP, MXK_INDICES_BAD } mxk_index_kind;

enum {
    MXK_UPDATE_BATCH = 16,
    MXK_PREFETCH_STEP = 4,
    MXK_DENSE_AHEAD = 512, /* updates; up to 1024 measured alike on Zen 4, and 256 worse */
};

/* What each whole batch of updates prefetches. Asked for all at once, it would stall the CPU, and
 * memory would then idle while it works, which measured half as fast. Prefetches go to L2: to L1,
 * a put took half as long again on Zen 4. */
typedef struct mxk_prefetches {
    /* Offsets from `lines`, though they may lead to any tensor: `per_batch`, a multiple of the
     * step. */
    const int64_t *offsets;
    int per_batch;
    /* Dense operands need no list. A batch asks for the offsets and the values a little after its
     * own, and for the next `share` bytes of a later line, which start `line` after `lines`. */
    bool dense;
    int64_t line, share;
} mxk_prefetches;

/* Between the elements of `lines` at `offsets`, in order, and flat values. */
typedef struct mxk_element_moves {
    uint8_t *lines, *values;
    const int64_t *offsets;
    int64_t count;
    int size; /* of an element */
    mxk_prefetches upcoming;
    /* For `put` and `take`: the offsets and the values go on, with `count` for each of this many
     * more lines, which lie `line_step` bytes apart. */
    int64_t more_lines, line_step;
} mxk_element_moves;

/* False after the last. */
MXK_INLINE bool mxk_next_line(mxk_element_moves *moves, int size) {
    if (moves->more_lines-- == 0) return false;
    moves->lines += moves->line_step;
    moves->values += moves->count * size;
    moves->offsets += moves->count;
    return true;
}

/* For the batch that starts with update `at`. */
MXK_INLINE void mxk_prefetch_batch(mxk_element_moves *moves, int64_t at, int size) {
    mxk_prefetches *upcoming = &moves->upcoming;
    if (upcoming->dense) {
        const int64_t later = at + MXK_DENSE_AHEAD;
        for (int i = 0; i < MXK_UPDATE_BATCH * 8; i += MXK_CACHE_LINE)
            mxk_prefetch((const uint8_t *)moves->offsets, later * 8 + i);
        for (int i = 0; i < MXK_UPDATE_BATCH * size; i += MXK_CACHE_LINE)
            mxk_prefetch(moves->values, later * size + i);
#pragma GCC unroll 1
        for (int64_t i = 0; i < upcoming->share; i += MXK_CACHE_LINE)
            mxk_prefetch(moves->lines, upcoming->line + i);
        upcoming->line += upcoming->share;
        return;
    }
#pragma GCC unroll 1
    for (int left = upcoming->per_batch; left > 0; left -= MXK_PREFETCH_STEP) {
#pragma GCC unroll 4
        for (int i = 0; i < MXK_PREFETCH_STEP; i++)
            mxk_prefetch(moves->lines, *upcoming->offsets++ * size);
    }
}

/* Runs `statement` on each `element` and `value` of such moves, which have `bytes` each, and whose
 * number is `update`. It is unrolled by hand, since GCC ignores the pragma once the statement has a
 * branch, and `copy` tells the four copies apart. */
#define MXK_EACH_MOVE(given, bytes, statement)                 \
    do {                                                       \
        mxk_element_moves m = *(given);                        \
        do {                                                   \
            int64_t at = 0;                                    \
            m.upcoming.line = (given)->upcoming.line;          \
            while (at + MXK_UPDATE_BATCH <= m.count) {         \
                mxk_prefetch_batch(&m, at, bytes);             \
                _Pragma("GCC unroll 1") do {                   \
                    MXK_ONE_MOVE(m, at, 0, bytes, statement)   \
                    MXK_ONE_MOVE(m, at, 1, bytes, statement)   \
                    MXK_ONE_MOVE(m, at, 2, bytes, statement)   \
                    MXK_ONE_MOVE(m, at, 3, bytes, statement)   \
                }                                              \
                while ((at += 4) % MXK_UPDATE_BATCH)           \
                    ;                                          \
            }                                                  \
            _Pragma("GCC unroll 1") for (; at < m.count; at++) \
                MXK_ONE_MOVE(m, at, 0, bytes, statement)       \
        } while (mxk_next_line(&m, bytes));                    \
    } while (0)
#define MXK_ONE_MOVE(m, at, k, bytes, statement)                      \
    {                                                                 \
        const int copy = (k);                                         \
        const int64_t update = (at) + copy;                           \
        uint8_t *element = (m).lines + (m).offsets[update] * (bytes), \
                *value = (m).values + update * (bytes);               \
        statement;                                                    \
    }

/* Records that an update has reached a slot, whose accumulator it returns. `local` is a copy of
 * `hits` that no store can alias. */
MXK_INLINE uint8_t *mxk_hit_slot(mxk_accumulator_type type, mxk_reduce reduce, mxk_hit_counts *hits,
                                 const mxk_hit_counts *local, int64_t slot) {
    if (reduce != MXK_REDUCE_MEAN)
        local->marks[slot] = 1;
    else if (MXK_UNLIKELY(++local->marks[slot] == 0))
        mxk_hits_carry(hits, slot);
    return local->accumulators + slot * mxk_accumulator_bytes(type);
}

/* Slots of the hit counts from `first` on, and an element for each of them, in flat memory. */
typedef struct mxk_slot_run {
    const mxk_hit_counts *hits;
    int64_t first, count;
    uint8_t *elements;
    bool is_private; /* then `finish` may store the element of an unused slot again */
} mxk_slot_run;

/* Row i has `width` elements, from target_offsets[i] and from source_offsets[i]. The rows are
 * taken in order, since their targets may repeat. */
typedef struct mxk_row_moves {
    uint8_t *target;
    const uint8_t *source;
    const int64_t *target_offsets, *source_offsets;
    int64_t count, width;
    int size;     /* of an element */
    bool repeats; /* a source row is one element, repeated */
    bool stream;  /* as in mxk_rect, and only to assign rows that do not repeat an element */
} mxk_row_moves;

/* Rows are at random addresses, which the hardware prefetcher cannot predict. Each row prefetches
 * the one this many rows later. */
static inline int64_t mxk_rows_ahead(int64_t bytes) {
    return mxk_div_up(8192, mxk_round_up(bytes, 256));
}

enum { MXK_FOLD_STEP = 32 };

/* Rows that are sorted by target. Target i takes the sources from ends[i - 1] up to ends[i], and
 * the first takes those from `begin`. */
typedef struct mxk_row_folds {
    uint8_t *target;
    const uint8_t *source;
    const int64_t *target_offsets, *ends, *source_offsets;
    int64_t count, begin, source_count, width;
    bool repeats;          /* as above */
    uint8_t *accumulators; /* room for `width`, rounded up to a multiple of MXK_FOLD_STEP */
} mxk_row_folds;

/* Calls function(dtype, reduce, ...) with constants for a reduction other than assigning. */
#define MXK_WITH_REDUCTION(reduction, ...)                                                     \
    switch ((reduction)->dtype) {                                                              \
        MXK_EACH_NUMBER(MXK_REDUCTION_CASE, (reduction)->reduce, __VA_ARGS__) default : break; \
    }
#define MXK_REDUCTION_CASE(dtype, reduce, function, ...)   \
    case dtype:                                            \
        if ((reduce) == MXK_REDUCE_MUL)                    \
            function(dtype, MXK_REDUCE_MUL, __VA_ARGS__);  \
        else if ((reduce) == MXK_REDUCE_AMIN)              \
            function(dtype, MXK_REDUCE_AMIN, __VA_ARGS__); \
        else if ((reduce) == MXK_REDUCE_AMAX)              \
            function(dtype, MXK_REDUCE_AMAX, __VA_ARGS__); \
        else                                               \
            function(dtype, MXK_REDUCE_ADD, __VA_ARGS__);  \
        break;

/* Calls function(type, dtype, reduce, ...) with constants, for a reduction that has accumulators.
 */
#define MXK_WITH_ACCUMULATOR(how, function, ...)                                                \
    (mxk_accumulator_for(how) <= MXK_ACC_F64                                                    \
         ? MXK_WITH_FLOAT_ACCUMULATOR(how, function, __VA_ARGS__)                               \
     : (how)->dtype == MXK_F64 ? function(MXK_ACC_SPLIT, MXK_F64, MXK_REDUCE_MEAN, __VA_ARGS__) \
     : (how)->dtype == MXK_I8  ? function(MXK_ACC_I128, MXK_I8, MXK_REDUCE_MEAN, __VA_ARGS__)   \
     : (how)->dtype == MXK_U8  ? function(MXK_ACC_I128, MXK_U8, MXK_REDUCE_MEAN, __VA_ARGS__)   \
     : (how)->dtype == MXK_I16 ? function(MXK_ACC_I128, MXK_I16, MXK_REDUCE_MEAN, __VA_ARGS__)  \
     : (how)->dtype == MXK_I32 ? function(MXK_ACC_I128, MXK_I32, MXK_REDUCE_MEAN, __VA_ARGS__)  \
                               : function(MXK_ACC_I128, MXK_I64, MXK_REDUCE_MEAN, __VA_ARGS__))

/* The same, where they are f32 or f64. */
#define MXK_WITH_FLOAT_ACCUMULATOR(how, ...)                                    \
    ((how)->dtype == MXK_F32   ? MXK_FLOAT_MEAN_CASE(how, MXK_F32, __VA_ARGS__) \
     : (how)->dtype == MXK_F16 ? MXK_HALF_CASE(how, MXK_F16, __VA_ARGS__)       \
                               : MXK_HALF_CASE(how, MXK_BF16, __VA_ARGS__))
#define MXK_HALF_CASE(how, dtype, function, ...)                                                   \
    ((how)->reduce == MXK_REDUCE_ADD   ? function(MXK_ACC_F32, dtype, MXK_REDUCE_ADD, __VA_ARGS__) \
     : (how)->reduce == MXK_REDUCE_MUL ? function(MXK_ACC_F32, dtype, MXK_REDUCE_MUL, __VA_ARGS__) \
                                       : MXK_FLOAT_MEAN_CASE(how, dtype, function, __VA_ARGS__))
#define MXK_FLOAT_MEAN_CASE(how, dtype, function, ...)                \
    (mxk_accumulator_for(how) == MXK_ACC_F32                          \
         ? function(MXK_ACC_F32, dtype, MXK_REDUCE_MEAN, __VA_ARGS__) \
         : function(MXK_ACC_F64, dtype, MXK_REDUCE_MEAN, __VA_ARGS__))

/* Calls function(size, ...) with a constant for the bytes of an element. */
#define MXK_WITH_SIZE(size, function, ...)    \
    ((size) == 4   ? function(4, __VA_ARGS__) \
     : (size) == 2 ? function(2, __VA_ARGS__) \
     : (size) == 8 ? function(8, __VA_ARGS__) \
     : (size) == 1 ? function(1, __VA_ARGS__) \
                   : function(16, __VA_ARGS__))

enum { MXK_MAX_ELEMENT_BYTES = 16 };

#endif
