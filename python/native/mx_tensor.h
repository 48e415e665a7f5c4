/* The C side of mxkit.MxTensor, for any operator that reads or writes one. */
#ifndef MXKIT_PYTHON_MX_TENSOR_H
#define MXKIT_PYTHON_MX_TENSOR_H

#include "call.h"

/* It points into itself, so it cannot be copied. */
typedef struct mx_tensor {
    mxk_mx_params params;
    mxk_tensor data, scales;
    mxk_tensor global, given_global; /* for NVFP4: the tensor's own, and that of the options */
    float global_number;
    PyObject *format; /* its usual name, whichever the caller gave */
    PyObject *object; /* the MxTensor, or NULL for a new one */
    PyObject *fresh_data, *fresh_scales, *fresh_global; /* from `allocate`, or NULL */
} mx_tensor;

bool init_mx_tensors(void);

bool read_mx_input(call *c, PyObject *object, mx_tensor *q);

/* format, axis, block_size, scale_layout, scale_rule, rounding and global_scale. */
enum { MX_OPTIONS = 7 };

/* Reads the options into q->params, and finds where the quantised `x` goes: `out`, which must suit
 * them, or fresh memory if that is None. */
bool open_mx_output(call *c, PyObject *out, const mxk_tensor *x, PyObject *const *options,
                    mx_tensor *q);

/* Once it is written: `out`, or the tuple (data, scales, global_scale, format, shape, block_size).
 */
PyObject *close_mx_output(call *c, const mx_tensor *q);

#endif
