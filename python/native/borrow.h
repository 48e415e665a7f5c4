/* Sees a Python array as an mxk_tensor, without a copy. */
#ifndef MXKIT_PYTHON_BORROW_H
#define MXKIT_PYTHON_BORROW_H

#include "route.h"

/* Whatever keeps the memory in place, besides the array itself. */
typedef struct loan {
    route route;
    PyObject *output; /* the array, if its framework must hear that it was written */
    DLManagedTensorVersioned *managed;
    PyObject *exported; /* what route.export gave */
    Py_buffer buffer;
    bool check_next; /* what route.trace_check gave */
} loan;

/* The loan must be ended even if this fails. The view counts FP4 in elements. `previous` is the
 * call's last loan or NULL, and spares a second trace check for the same framework. */
bool borrow_array(PyObject *array, const char *name, bool writable, const loan *previous,
                  loan *held, mxk_tensor *view);
bool report_written(const loan *held);
void end_loan(loan *held);

/* Turns a view of bytes into one of `element`, an FP4 format, with two to a byte. */
bool unpack_nibbles(const char *name, mxk_dtype element, mxk_tensor *view);

#endif
