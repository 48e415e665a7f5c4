#include "route.h"

static PyObject *route_for;

bool init_routes(void) {
    PyObject *frameworks = PyImport_ImportModule("mxkit._frameworks");
    if (!frameworks) return false;
    route_for = PyObject_GetAttrString(frameworks, "route_for");
    Py_DECREF(frameworks);
    return route_for;
}

/* NULL, with no exception, unless the capsule has a table of our major version. */
static const DLPackExchangeAPI *exchange_in(PyObject *capsule) {
    static const char name[] = "dlpack_exchange_api";
    if (!PyCapsule_IsValid(capsule, name)) return NULL;
    const DLPackExchangeAPIHeader *table = PyCapsule_GetPointer(capsule, name);
    while (table && table->version.major != DLPACK_MAJOR_VERSION) table = table->prev_api;
    return (const DLPackExchangeAPI *)table;
}

/* Nearly every array has the type of the one before it. */
static PyObject *last_type;
static route last;

static bool remember_route(PyObject *type) {
    PyObject *fields = PyObject_CallFunctionObjArgs(route_for, type, NULL);
    if (!fields) return false;
    PyObject *guard = PyTuple_GetItem(fields, 0), *old_type = last_type, *old_fields = last.owner;
    last_type = Py_NewRef(type);
    last = (route){fields, guard == Py_None ? NULL : guard, exchange_in(PyTuple_GetItem(fields, 1)),
                   PyTuple_GetItem(fields, 2), PyTuple_GetItem(fields, 3)};
    Py_XDECREF(old_type);
    Py_XDECREF(old_fields);
    return true;
}

bool find_route(PyObject *array, route *found) {
    PyObject *type = (PyObject *)Py_TYPE(array);
    while (type != last_type) /* again, if freeing the old one let another thread in */
        if (!remember_route(type)) return false;
    *found = last;
    Py_INCREF(found->owner);
    return true;
}
