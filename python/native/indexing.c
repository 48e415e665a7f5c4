/* Puts, takes and broadcasting. _native.pyi names their arguments. */
#include "arguments.h"
#include "call.h"
#include "dtypes.h"
#include "operators.h"
#include "result.h"

/* Fresh memory in the shape of `view`, or the caller's array. Returns what `finish` takes. */
static PyObject *open_output(call *c, PyObject *out, mxk_tensor *view) {
    if (out == Py_None) return allocate(c, view);
    return borrow(c, "out", out, WRITE, view) ? out : NULL;
}

static PyObject *finish(call *c, PyObject *out, PyObject *opened) {
    return out == Py_None ? publish(c, opened) : out;
}

static bool read_reduce(PyObject *value, mxk_reduce *reduce) {
    static const char *const names[] = {"assign", "add",  "mul",      "mean",
                                        "amin",   "amax", "multiply", NULL};
    int index;
    if (!read_choice("reduce", value, names, &index)) return false;
    *reduce = index > MXK_REDUCE_AMAX ? MXK_REDUCE_MUL : (mxk_reduce)index;
    return true;
}

/* A bound on the elements that are put or taken, since broadcasting can multiply them. */
static int64_t most_work(const mxk_tensor *arr, const mxk_tensor *indices, int axis) {
    double count = 1;
    for (int d = 0; d < indices->rank && d < arr->rank; d++) {
        const bool widens = indices->shape[d] == 1 && d != axis && d != axis + arr->rank;
        count *= (double)(widens ? arr : indices)->shape[d];
    }
    return count < INT32_MAX ? (int64_t)count : INT32_MAX;
}

OPERATOR(put_along_axis, 10) {
    enum {
        ARR,
        INDICES,
        VALUES,
        AXIS,
        REDUCE,
        INCLUDE_SELF,
        BROADCAST,
        PROPAGATE_NAN,
        ORDERED,
        OUT
    };
    mxk_put_params params = MXK_PUT_PARAMS(0, MXK_REDUCE_ASSIGN);
    mxk_tensor arr, indices, values, out;
    const bool in_place = args[OUT] == args[ARR];
    if (!read_int("axis", args[AXIS], &params.axis) || !read_reduce(args[REDUCE], &params.reduce) ||
        !read_flag(args[INCLUDE_SELF], &params.include_self) ||
        !read_flag(args[BROADCAST], &params.broadcast) ||
        !read_flag(args[PROPAGATE_NAN], &params.propagate_nan) ||
        !read_flag(args[ORDERED], &params.ordered) ||
        !borrow(c, "arr", args[ARR], in_place ? WRITE : READ, &arr) ||
        !borrow(c, "indices", args[INDICES], READ, &indices) ||
        !borrow(c, "values", args[VALUES], READ, &values))
        return NULL;
    if (args[OUT] == Py_None &&
        !succeeded(mxk_put_along_axis_infer(&arr, &indices, &values, &params, &out)))
        return NULL;
    PyObject *opened = in_place ? args[ARR] : open_output(c, args[OUT], &out);
    const int64_t work = most_work(&arr, &indices, params.axis) + (in_place ? 0 : mxk_numel(&arr));
    const mxk_tensor *target = in_place ? &arr : &out;
    if (!opened ||
        !GIVE_SCRATCH(c, mxk_put_along_axis_scratch(NULL, &arr, &indices, &values, &params, target,
                                                    &c->context.scratch_bytes)) ||
        !RUN(c, work, mxk_put_along_axis(&c->context, &arr, &indices, &values, &params, target)))
        return NULL;
    return finish(c, args[OUT], opened);
}

OPERATOR(take_along_axis, 5) {
    enum { ARR, INDICES, AXIS, BROADCAST, OUT };
    mxk_take_params params = MXK_TAKE_PARAMS(0);
    mxk_tensor arr, indices, out;
    if (!read_int("axis", args[AXIS], &params.axis) ||
        !read_flag(args[BROADCAST], &params.broadcast) ||
        !borrow(c, "arr", args[ARR], READ, &arr) ||
        !borrow(c, "indices", args[INDICES], READ, &indices))
        return NULL;
    if (args[OUT] == Py_None &&
        !succeeded(mxk_take_along_axis_infer(&arr, &indices, &params, &out)))
        return NULL;
    PyObject *opened = open_output(c, args[OUT], &out);
    if (!opened ||
        !GIVE_SCRATCH(c, mxk_take_along_axis_scratch(NULL, &arr, &indices, &params, &out,
                                                     &c->context.scratch_bytes)) ||
        !RUN(c, mxk_numel(&out), mxk_take_along_axis(&c->context, &arr, &indices, &params, &out)))
        return NULL;
    return finish(c, args[OUT], opened);
}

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
