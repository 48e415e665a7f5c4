/* What every file of the extension includes first. Unless it says otherwise, a function here that
 * returns false or NULL has set a Python exception. */
#ifndef MXKIT_PYTHON_COMMON_H
#define MXKIT_PYTHON_COMMON_H

#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dlpack/dlpack.h>
#include <mxkit/mxkit.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Raises, with PyUnicode_FromFormat's formats, and is false. */
#define RAISE(type, ...) (PyErr_Format(PyExc_##type, __VA_ARGS__), false)

/* Counts change through Py_IncRef and Py_DecRef, never the macros, which in 3.11's headers do not
 * know the immortal objects of later versions. All three functions take NULL. */
static inline PyObject *new_reference(PyObject *object) {
    Py_IncRef(object);
    return object;
}

#endif
