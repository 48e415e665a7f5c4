/* What the micro-kernels of put_along_axis and take_along_axis are given. Offsets count elements. */
#ifndef MXKIT_CPU_INDEX_KERNELS_H
#define MXKIT_CPU_INDEX_KERNELS_H

#include "formats/reduce.h"

/* Flat int32 or int64 indices, into lines whose length is 1 or more. */
typedef struct mxk_indices {
    const uint8_t *data;
    int size;
    int64_t count, length;
} mxk_indices;

enum { MXK_UPDATE_BATCH = 16 };

/* Addresses to prefetch, `per_batch` for each whole batch of updates. Asked for all at once, they
 * would stall the CPU, and memory would then idle while it works: that measured half as fast. */
typedef struct mxk_prefetches {
    const uintptr_t *addresses;
    int per_batch;
} mxk_prefetches;

/* Between the elements of `lines` at `offsets`, in order, and flat values. */
typedef struct mxk_element_moves {
    uint8_t *lines, *values;
    const int64_t *offsets;
    int64_t count;
    int size; /* of an element */
    mxk_prefetches upcoming;
} mxk_element_moves;

/* Runs `statement` on each `element` and `value` of such moves, which have `bytes` each. */
#define MXK_EACH_MOVE(given, bytes, statement) \
    do { \
        mxk_element_moves m = *(given); \
        for (; m.count >= MXK_UPDATE_BATCH; m.count -= MXK_UPDATE_BATCH) { \
            for (int i = 0; i < m.upcoming.per_batch; i++) \
                __builtin_prefetch((const void *)*m.upcoming.addresses++); \
            MXK_NEXT_MOVES(m, MXK_UPDATE_BATCH, bytes, "GCC unroll 8", statement) \
        } \
        MXK_NEXT_MOVES(m, m.count, bytes, "GCC unroll 1", statement) \
    } while (0)
#define MXK_NEXT_MOVES(m, count, bytes, unrolling, statement) \
    _Pragma(unrolling) for (int64_t i = 0; i < (count); i++) { \
        uint8_t *element = (m).lines + (m).offsets[i] * (bytes), *value = (m).values + i * (bytes); \
        statement; \
    } \
    (m).offsets += (count); \
    (m).values += (count) * (int64_t)(bytes);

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

/* Calls function(dtype, reduce, ...) with constants for a reduction other than assigning. */
#define MXK_WITH_REDUCTION(reduction, ...) \
    switch ((reduction)->dtype) {          \
        MXK_EACH_NUMBER(MXK_REDUCTION_CASE, (reduction)->reduce, __VA_ARGS__) default : break; \
    }
#define MXK_REDUCTION_CASE(dtype, reduce, function, ...)                                    \
    case dtype:                                                                             \
        if ((reduce) == MXK_REDUCE_MUL) function(dtype, MXK_REDUCE_MUL, __VA_ARGS__);       \
        else if ((reduce) == MXK_REDUCE_AMIN) function(dtype, MXK_REDUCE_AMIN, __VA_ARGS__); \
        else if ((reduce) == MXK_REDUCE_AMAX) function(dtype, MXK_REDUCE_AMAX, __VA_ARGS__); \
        else function(dtype, MXK_REDUCE_ADD, __VA_ARGS__);                                  \
        break;

/* Calls function(size, ...) with a constant for the bytes of an element. */
#define MXK_WITH_SIZE(size, function, ...)    \
    ((size) == 4   ? function(4, __VA_ARGS__) \
     : (size) == 2 ? function(2, __VA_ARGS__) \
     : (size) == 8 ? function(8, __VA_ARGS__) \
     : (size) == 1 ? function(1, __VA_ARGS__) \
                   : function(16, __VA_ARGS__))

enum { MXK_MAX_ELEMENT_BYTES = 16 };

#endif
