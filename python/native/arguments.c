#include "arguments.h"

#include <math.h>

#include "route.h"

static bool read_integer(const char *name, PyObject *value, int64_t least, int64_t most,
                         int64_t *result) {
    if (!PyIndex_Check(value))
        return RAISE(TypeError, "%s is %.80R; it must be an integer", name, value);
    int overflow;
    *result = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (*result == -1 && PyErr_Occurred()) return false;
    return (!overflow && *result >= least && *result <= most) ||
           RAISE(ValueError, "%s is %.80R, which is out of range", name, value);
}

bool read_int(const char *name, PyObject *value, int32_t *result) {
    int64_t wide;
    if (!read_integer(name, value, INT32_MIN, INT32_MAX, &wide)) return false;
    *result = (int32_t)wide;
    return true;
}

bool read_double(const char *name, PyObject *value, double *result) {
    /* A tensor of one element is a number too, but would leave its gradient behind. */
    if (!PyFloat_Check(value) && !PyLong_Check(value) && !check_array(value, name)) return false;
    *result = PyFloat_AsDouble(value);
    if (*result != -1 || !PyErr_Occurred()) return true;
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    if (!PyLong_Check(value))
        return RAISE(TypeError, "%s is %.80R; it must be a number", name, value);
    return RAISE(ValueError, "%s is out of range for float32", name);
}

bool read_float(const char *name, PyObject *value, float *result) {
    double wide;
    if (!read_double(name, value, &wide)) return false;
    *result = (float)wide;
    return !isinf(*result) || isinf(wide) ||
           RAISE(ValueError, "%s is %.80R, which is out of range for float32", name, value);
}

bool read_flag(PyObject *value, int32_t *result) { return (*result = PyObject_IsTrue(value)) >= 0; }

bool check_rank(const char *name, Py_ssize_t rank) {
    return (rank >= 0 && rank <= MXK_MAX_RANK) ||
           RAISE(ValueError, "%s has %zd dimensions; the most is %d", name, rank, MXK_MAX_RANK);
}

bool read_shape(const char *name, PyObject *value, mxk_dtype dtype, mxk_tensor *view) {
    if (!PySequence_Check(value))
        return RAISE(TypeError, "%s is %.80R; it must be a sequence of sizes", name, value);
    const Py_ssize_t rank = PySequence_Size(value);
    if (rank < 0 || !check_rank(name, rank)) return false;
    int64_t shape[MXK_MAX_RANK];
    for (Py_ssize_t d = 0; d < rank; d++) {
        PyObject *size = PySequence_GetItem(value, d);
        const bool ok = size && read_integer("a size in the shape", size, 0, INT64_MAX, &shape[d]);
        Py_DecRef(size);
        if (!ok) return false;
    }
    *view = mxk_contiguous(NULL, dtype, (int)rank, shape);
    return true;
}

bool read_choice(const char *name, PyObject *value, const char *const *choices, int *index) {
    const bool is_text = PyUnicode_Check(value);
    for (*index = 0; is_text && choices[*index]; ++*index)
        if (PyUnicode_CompareWithASCIIString(value, choices[*index]) == 0) return true;

    char list[256];
    for (int i = 0, used = 0; choices[i]; i++)
        used += snprintf(list + used, sizeof list - (size_t)used, "%s'%s'",
                         i == 0           ? ""
                         : choices[i + 1] ? ", "
                                          : " or ",
                         choices[i]);
    PyErr_Format(is_text ? PyExc_ValueError : PyExc_TypeError, "%s is %.80R; it must be %s", name,
                 value, list);
    return false;
}

bool read_float_dtype(const char *name, PyObject *value, mxk_dtype *dtype) {
    static const char *const names[] = {"float32", "float16", "bfloat16", "f32",
                                        "f16",     "bf16",    NULL};
    int index;
    if (!read_choice(name, value, names, &index)) return false;
    *dtype = (mxk_dtype)(MXK_F32 + index % 3);
    return true;
}
