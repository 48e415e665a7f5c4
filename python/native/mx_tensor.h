/* The C side of mxkit.MxTensor, for any operator that reads or writes one. */
#ifndef MXKIT_PYTHON_MX_TENSOR_H
#define MXKIT_PYTHON_MX_TENSOR_H

#include "call.h"

/* It points into itself, so it cannot be copied. */
typedef struct mx_tensor {
    mxk_mx_params params;
    mxk_tensor data, scales;
    mxk_tensor global; /* for NVFP4 */
    float global_number;
    PyObject *object;                                   /* the MxTensor, or NULL for a new one */
    PyObject *fresh_data, *fresh_scales, *fresh_global; /* from `allocate`, or NULL */
} mx_tensor;

bool init_mx_tensors(void);

/* `args` are format, axis, block_size and scale_layout. */
bool read_mx_format(PyObject *const *args, mxk_mx_params *params);

static inline bool is_nvfp4(const mxk_mx_params *params) {
    return params->scale_rule == MXK_SCALE_NVFP4;
}

/* Refuses anything but None, unless the format is NVFP4. */
bool format_takes_global_scale(const mxk_mx_params *params, PyObject *global_scale);

/* A number, which is kept in `number`, or an array. */
bool read_global_scale(call *c, PyObject *value, float *number, mxk_tensor *view);

bool read_mx_input(call *c, PyObject *object, mx_tensor *q);

/* Where the quantised `x` goes: `out`, which must suit `params`, or fresh memory if that is None.
 */
bool open_mx_output(call *c, PyObject *out, const mxk_tensor *x, const mxk_mx_params *params,
                    mx_tensor *q);

/* Once it is written: `out`, or the tuple (data, scales, global_scale, shape, block_size). */
PyObject *close_mx_output(call *c, const mx_tensor *q);

#endif
