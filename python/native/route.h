/* The C side of mxkit._frameworks.Route, which says how one type of array is shared. */
#ifndef MXKIT_PYTHON_ROUTE_H
#define MXKIT_PYTHON_ROUTE_H

#include "common.h"

typedef struct route {
    PyObject *owner;                   /* the one reference that is held */
    PyObject *guard;                   /* or NULL */
    const DLPackExchangeAPI *exchange; /* or NULL */
    PyObject *export, *adopt;
    PyObject *written, *empty; /* or NULL */
} route;

bool init_routes(void);

/* The caller releases `owner`. */
bool find_route(PyObject *array, route *found);

#endif
