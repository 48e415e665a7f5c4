/* A listing of what can be called by name. The strings live as long as the library. */
#ifndef MXKIT_OPS_H
#define MXKIT_OPS_H

#include <mxkit/call.h>

/* Start from MXK_OP_INFO. */
typedef struct mxk_op_info {
    size_t size;
    const char *name;           /* another library's op has its prefix, as in "torch.gather" */
    const char *alias;          /* another name for it, such as a legacy one, or NULL */
    const char *const *maps_to; /* the ops whose kernels it may run; they end with NULL */
    int32_t slot_count;
    int32_t reserved;
} mxk_op_info;

#define MXK_OP_INFO \
    { sizeof(mxk_op_info), NULL, NULL, NULL, 0, 0 }

/* Start from MXK_SLOT_INFO. A slot is the place of one argument. */
typedef struct mxk_slot_info {
    size_t size;
    const char *name, *alias;
    mxk_arg_type type;
    int32_t optional;
    int32_t is_list;
    int32_t takes_number; /* this input may also be an integer or a float */
    /* For a tensor, bit `1ULL << dtype` is set for each dtype that the built-in kernels take here,
     * in some call or other, and for those of them under which it may be strided. */
    uint64_t dtypes, strided_dtypes;
    const char *const *choices; /* for a string; they end with NULL */
    mxk_arg default_value;      /* its type is 0 if there is none */
} mxk_slot_info;

#define MXK_SLOT_INFO                                                            \
    {                                                                            \
        sizeof(mxk_slot_info), NULL, NULL, MXK_ARG_INPUT, 0, 0, 0, 0, 0, NULL, { \
            NULL, MXK_ARG_INPUT, 0, { NULL }                                     \
        }                                                                        \
    }

MXK_API int mxk_op_count(void);

/* Describes op `op`, from 0 to mxk_op_count() - 1, or its slot `slot`. Either number may mean
 * another in the next release. */
MXK_API mxk_status mxk_op_describe(int op, mxk_op_info *info);
MXK_API mxk_status mxk_slot_describe(int op, int slot, mxk_slot_info *info);

#endif
