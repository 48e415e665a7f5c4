/* The argument checks that ops share. `name` is the argument's name in the public header. */
#ifndef MXKIT_CORE_CHECK_H
#define MXKIT_CORE_CHECK_H

#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* The view describes a tensor: everything but its data and strides. The checks below assume it. */
mxk_status mxk_check_view(const char *name, const mxk_tensor *tensor);

/* f32, f16 or bf16. */
mxk_status mxk_check_float(const char *name, mxk_dtype dtype);

/* Turns an axis that may be negative into a dimension of `tensor`. */
mxk_status mxk_check_axis(const char *name, const mxk_tensor *tensor, int axis, int *dimension);

/* A view with the dtype and shape of `expected`. */
mxk_status mxk_check_matches(const char *name, const mxk_tensor *tensor,
                             const mxk_tensor *expected);

typedef struct mxk_operand {
    const char *name;
    const mxk_tensor *tensor; /* NULL for an optional one that was not given */
    bool is_output;
} mxk_operand;

enum { MXK_MAX_OPERANDS = 8 };

/* The memory of a call: each operand has data on the first one's device, within reach of a
 * pointer, and each output is contiguous and outside the address range of every other operand. */
mxk_status mxk_check_memory(const mxk_operand *operands, int count);

#endif
