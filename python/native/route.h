/* The C side of mxkit._frameworks.Route, which says how one type of array is shared. */
#ifndef MXKIT_PYTHON_ROUTE_H
#define MXKIT_PYTHON_ROUTE_H

#include "common.h"

typedef struct route {
    PyObject *owner;                   /* the one reference that is held */
    PyObject *guard;                   /* or NULL */
    const DLPackExchangeAPI *exchange; /* or NULL */
    PyObject *export, *adopt;
    PyObject *written, *empty, *trace_check, *name_dtype; /* or NULL */
} route;

bool init_routes(void);

/* The caller releases `owner`. */
bool find_route(PyObject *array, route *found);

/* Each calls that function of the route, if it has one. */
bool passes_guard(const route *way, PyObject *array, const char *name, bool writable);
bool passes_trace_check(const route *way, PyObject *array, const char *name, bool *check_next);

/* A new reference to a DLPack capsule, or to the name of the dtype for the buffer protocol. */
PyObject *export_array(const route *way, PyObject *array, const char *name);

/* The guard and the trace check, for an array that is read in some other way than by borrowing it.
 */
bool check_array(PyObject *array, const char *name);

#endif
