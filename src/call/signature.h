/* An op as it is called by name: its slots, and the mapping from those onto one of our ops. */
#ifndef MXKIT_CALL_SIGNATURE_H
#define MXKIT_CALL_SIGNATURE_H

#include <mxkit/call.h>

#include "ops/launch.h"

enum {
    MXK_OPTIONAL = 1,
    MXK_DEFAULTS = 2 | MXK_OPTIONAL, /* to `fallback` */
    MXK_LIST = 4,
    MXK_OR_NUMBER = 8, /* an input that may be a number */
    MXK_BOOLEAN = 16,
};

typedef struct mxk_slot {
    const char *name, *alias;
    mxk_arg_type type;
    unsigned flags;
    uint64_t dtypes, strided_dtypes; /* for the listing: the ops do the checking */
    const char *const *choices;      /* a string's value is its index here */
    double fallback;
} mxk_slot;

enum { MXK_MAX_SLOTS = 32 };

typedef struct mxk_mapping mxk_mapping;

typedef struct mxk_signature {
    const char *name, *alias;
    const char *targets[3]; /* the ops that it may pick, and then NULL */
    /* The first is an input. If it is a list, the call takes a step for each of its tensors. */
    const mxk_slot *slots;
    int slot_count;
    /* Starts the launch of a step, routes tensors to its operands, and sets its options. It must
     * not look at an output, which may be yet to be inferred. */
    mxk_status (*map)(mxk_mapping *mapping);
    /* Where that library's output has another shape than ours, with the same elements in the same
     * order: changes the rank and shape of `view`. May be NULL. */
    void (*reshape)(const mxk_mapping *mapping, int slot, mxk_tensor *view);
} mxk_signature;

/* The rest is shorthand for the tables of slots. */

#define MXK_SLOTS(table) table, MXK_COUNT(table)

#define MXK_DTYPE(dtype) (UINT64_C(1) << (dtype))
#define MXK_FLOAT_DTYPES (MXK_DTYPE(MXK_F32) | MXK_DTYPE(MXK_F16) | MXK_DTYPE(MXK_BF16))
#define MXK_FP8_DTYPES (MXK_DTYPE(MXK_E4M3) | MXK_DTYPE(MXK_E5M2))
#define MXK_FP4_DTYPES (MXK_DTYPE(MXK_E2M1) | MXK_DTYPE(MXK_E1M2))
#define MXK_SCALE_DTYPES (MXK_DTYPE(MXK_E8M0) | MXK_DTYPE(MXK_E4M3))
#define MXK_INDEX_DTYPES (MXK_DTYPE(MXK_I32) | MXK_DTYPE(MXK_I64))
#define MXK_NUMBER_DTYPES                                                           \
    (MXK_FLOAT_DTYPES | MXK_INDEX_DTYPES | MXK_DTYPE(MXK_F64) | MXK_DTYPE(MXK_I8) | \
     MXK_DTYPE(MXK_U8) | MXK_DTYPE(MXK_I16))
#define MXK_WHOLE_BYTE_DTYPES ((MXK_DTYPE(MXK_BITS128 + 1) - MXK_DTYPE(MXK_F32)) & ~MXK_FP4_DTYPES)

/* Each follows the name, and any other field may follow it. */
#define MXK_IN(set) .type = MXK_ARG_INPUT, .dtypes = (set), .strided_dtypes = (set)
#define MXK_OUT(set) .type = MXK_ARG_OUTPUT, .dtypes = (set), .strided_dtypes = (set)
#define MXK_DENSE_OUT(set) .type = MXK_ARG_OUTPUT, .dtypes = (set)
#define MXK_NORM_OUT_OR(codes) \
    MXK_DENSE_OUT(MXK_FLOAT_DTYPES | (codes)), .strided_dtypes = MXK_FLOAT_DTYPES
#define MXK_INT .type = MXK_ARG_INT
#define MXK_FLOAT .type = MXK_ARG_FLOAT
#define MXK_ONE_OF(names) .type = MXK_ARG_STRING, .choices = (names)
#define MXK_IF_GIVEN .flags = MXK_OPTIONAL
#define MXK_OR(value) .flags = MXK_DEFAULTS, .fallback = (value)
#define MXK_FLAG_OR(value) MXK_INT, .flags = MXK_DEFAULTS | MXK_BOOLEAN, .fallback = (value)

#endif
