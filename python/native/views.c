/* The shapes of arrays, and broadcasting. _native.pyi names the arguments. */
#include "arguments.h"
#include "call.h"
#include "dtypes.h"
#include "operators.h"
#include "result.h"

OPERATOR(describe, 2) {
    enum { ARRAY, NAME };
    mxk_tensor view;
    const char *name = PyUnicode_AsUTF8AndSize(args[NAME], NULL);
    if (!name || !borrow(c, name, args[ARRAY], READ, &view)) return NULL;
    return hold(c, Py_BuildValue("Ns", shape_tuple(&view), dtype_name(view.dtype)));
}

static bool read_shapes(PyObject *shapes, int count, mxk_tensor *views) {
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "tensors[%d]", i);
        if (!read_shape(name, PyTuple_GetItem(shapes, i), MXK_U8, &views[i])) return false;
    }
    return true;
}

OPERATOR(broadcast_shapes, 1) {
    const Py_ssize_t count = PyTuple_Size(args[0]);
    if (count < 1 || count > INT_MAX)
        return PyErr_Format(PyExc_ValueError, "there are %zd tensors, which is out of range",
                            count);
    mxk_tensor *views = PyMem_Calloc((size_t)count, sizeof *views);
    if (!views) return PyErr_NoMemory();
    const bool ok = read_shapes(args[0], (int)count, views) &&
                    succeeded(mxk_broadcast_tensors(views, (int)count, views));
    PyObject *shape = ok ? hold(c, shape_tuple(views)) : NULL;
    PyMem_Free(views);
    return shape;
}

OPERATOR(broadcast_copy, 3) {
    enum { X, NAME, SHAPE };
    mxk_tensor x, out;
    const char *name = PyUnicode_AsUTF8AndSize(args[NAME], NULL);
    if (!name || !borrow(c, name, args[X], READ, &x) ||
        !read_shape("shape", args[SHAPE], x.dtype, &out) ||
        !succeeded(mxk_broadcast_copy_infer(&out, 1, &out)))
        return NULL;
    PyObject *fresh = allocate(c, &out);
    if (!fresh || !RUN(c, mxk_numel(&out), mxk_broadcast_copy(&c->context, &x, &out))) return NULL;
    return publish(c, fresh);
}
