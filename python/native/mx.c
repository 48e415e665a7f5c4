/* The MX operators. _native.pyi names their arguments. */
#include "arguments.h"
#include "dtypes.h"
#include "mx_tensor.h"
#include "operators.h"
#include "result.h"

/* The library checks it in any call, so make one with no elements. */
static bool check_global_scale(const mxk_tensor *global) {
    mxk_mx_params params = MXK_NVFP4_PARAMS;
    params.global_scale = global;
    const mxk_tensor data = mxk_vector(NULL, MXK_E2M1, 0), scales = mxk_vector(NULL, MXK_E4M3, 0);
    const mxk_tensor out = mxk_vector(NULL, MXK_F32, 0);
    return succeeded(mxk_mx_dequantize(NULL, &data, &scales, &params, &out));
}

OPERATOR(mx_describe, 1) {
    mx_tensor q;
    if (!read_mx_input(c, args[0], &q)) return NULL;
    if (q.params.global_scale && q.global.device.type == MXK_DEVICE_CPU &&
        !check_global_scale(&q.global))
        return NULL;
    return hold(c, Py_BuildValue("ONi", q.format, shape_tuple(&q.data), q.params.block_size));
}

OPERATOR(mx_quantize, 2 + MX_OPTIONS) {
    enum { X, OUT, OPTIONS };
    mxk_tensor x;
    mx_tensor q;
    if (!borrow(c, "x", args[X], READ, &x) ||
        !open_mx_output(c, args[OUT], &x, args + OPTIONS, &q) ||
        !RUN(c, mxk_numel(&x), mxk_mx_quantize(&c->context, &x, &q.params, &q.data, &q.scales)))
        return NULL;
    return close_mx_output(c, &q);
}

OPERATOR(mx_dequantize, 3) {
    enum { Q, DTYPE, OUT };
    mx_tensor q;
    mxk_tensor out;
    mxk_dtype dtype = MXK_F32;
    PyObject *fresh = NULL;
    if (!read_mx_input(c, args[Q], &q) ||
        (args[DTYPE] != Py_None && !read_float_dtype("dtype", args[DTYPE], &dtype)))
        return NULL;

    if (args[OUT] == Py_None) {
        if (!succeeded(mxk_mx_dequantize_infer(&q.data, &q.scales, &q.params, dtype, &out)) ||
            !(fresh = allocate(c, &out)))
            return NULL;
    } else if (!borrow(c, "out", args[OUT], WRITE, &out)) {
        return NULL;
    } else if (args[DTYPE] != Py_None && out.dtype != dtype) {
        return PyErr_Format(PyExc_TypeError, "out has dtype %s, but dtype is %s; leave out one",
                            dtype_name(out.dtype), dtype_name(dtype));
    }
    if (!RUN(c, mxk_numel(&out),
             mxk_mx_dequantize(&c->context, &q.data, &q.scales, &q.params, &out)))
        return NULL;
    return fresh ? publish(c, fresh) : args[OUT];
}
