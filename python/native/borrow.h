/* Sees a Python array as an mxk_tensor, without a copy. */
#ifndef MXKIT_PYTHON_BORROW_H
#define MXKIT_PYTHON_BORROW_H

#include "route.h"

/* Whatever keeps the memory in place, besides the array itself. */
typedef struct array_ref {
    route route;
    PyObject *output; /* the array, if its framework must hear that it was written */
    DLManagedTensorVersioned *managed;
    PyObject *exported; /* what route.export gave */
    Py_buffer buffer;
    bool check_next; /* what route.trace_check gave */
} array_ref;

/* The reference must be released even if this fails. The view counts FP4 in elements. `previous` is
 * the call's last reference or NULL, and spares a second trace check for the same framework. */
bool borrow_array(PyObject *array, const char *name, bool writable, const array_ref *previous,
                  array_ref *held, mxk_tensor *view);
bool report_written(const array_ref *held);
void release_array(array_ref *held);

/* Turns a view of bytes into one of `element`, an FP4 format, with two to a byte. */
bool unpack_nibbles(const char *name, mxk_dtype element, mxk_tensor *view);

#endif
