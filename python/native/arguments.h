/* Reads arguments that are not arrays. `name` is for the message. */
#ifndef MXKIT_PYTHON_ARGUMENTS_H
#define MXKIT_PYTHON_ARGUMENTS_H

#include "common.h"
#include "core/slot.h"

bool read_int(const char *name, PyObject *value, int32_t *result);

bool read_double(const char *name, PyObject *value, double *result);

bool check_rank(const char *name, Py_ssize_t rank);

/* A sequence of sizes, as a contiguous view with no data. */
bool read_shape(const char *name, PyObject *value, mxk_dtype dtype, mxk_tensor *view);

/* The value of a string among the choices. */
bool read_choice(const char *name, PyObject *value, const mxk_choices *choices, int32_t *result);

/* The value of an attribute, of whichever type its slot has. */
bool read_value(const char *name, const mxk_slot *slot, PyObject *value, double *result);

#endif
