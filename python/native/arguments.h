/* Reads arguments that are not arrays. `name` is for the message. */
#ifndef MXKIT_PYTHON_ARGUMENTS_H
#define MXKIT_PYTHON_ARGUMENTS_H

#include "common.h"

bool read_int(const char *name, PyObject *value, int32_t *result);

bool read_double(const char *name, PyObject *value, double *result);

/* A real number that f32 holds without overflow. */
bool read_float(const char *name, PyObject *value, float *result);

bool read_flag(PyObject *value, int32_t *result);

bool check_rank(const char *name, Py_ssize_t rank);

/* A sequence of sizes, as a contiguous view with no data. */
bool read_shape(const char *name, PyObject *value, mxk_dtype dtype, mxk_tensor *view);

/* The index of a string among `choices`, which end with NULL. */
bool read_choice(const char *name, PyObject *value, const char *const *choices, int *index);

/* float32, float16 or bfloat16, by that name or by the library's. */
bool read_float_dtype(const char *name, PyObject *value, mxk_dtype *dtype);

#endif
