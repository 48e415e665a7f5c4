#include "route.h"

static PyObject *route_for, *dtype_attribute;

bool init_routes(void) {
    PyObject *frameworks = PyImport_ImportModule("mxkit._frameworks");
    if (!frameworks) return false;
    route_for = PyObject_GetAttrString(frameworks, "route_for");
    Py_DecRef(frameworks);
    return route_for && (dtype_attribute = PyUnicode_InternFromString("dtype"));
}

/* NULL, with no exception, unless the capsule has a table of our major version. */
static const DLPackExchangeAPI *exchange_in(PyObject *capsule) {
    static const char name[] = "dlpack_exchange_api";
    if (!PyCapsule_IsValid(capsule, name)) return NULL;
    const DLPackExchangeAPIHeader *table = PyCapsule_GetPointer(capsule, name);
    while (table && table->version.major != DLPACK_MAJOR_VERSION) table = table->prev_api;
    return (const DLPackExchangeAPI *)table;
}

static PyObject *field(PyObject *fields, int index) {
    PyObject *value = PyTuple_GetItem(fields, index);
    return value == Py_None ? NULL : value;
}

/* Nearly every array has the type of the one before it. */
static PyObject *last_type;
static route last;

static bool remember_route(PyObject *type) {
    PyObject *fields = PyObject_CallFunctionObjArgs(route_for, type, NULL);
    if (!fields) return false;
    PyObject *old_type = last_type, *old_fields = last.owner;
    last_type = new_reference(type);
    last = (route){fields,           field(fields, 0), exchange_in(field(fields, 1)),
                   field(fields, 2), field(fields, 3), field(fields, 4),
                   field(fields, 5), field(fields, 6), field(fields, 7)};
    Py_DecRef(old_type);
    Py_DecRef(old_fields);
    return true;
}

bool find_route(PyObject *array, route *found) {
    PyObject *type = (PyObject *)Py_TYPE(array);
    while (type != last_type) /* again, if freeing the old one let another thread in */
        if (!remember_route(type)) return false;
    *found = last;
    Py_IncRef(found->owner);
    return true;
}

bool passes_guard(const route *way, PyObject *array, const char *name, bool writable) {
    if (!way->guard) return true;
    PyObject *none =
        PyObject_CallFunction(way->guard, "OsO", array, name, writable ? Py_True : Py_False);
    Py_DecRef(none);
    return none;
}

bool passes_trace_check(const route *way, PyObject *array, const char *name, bool *check_next) {
    if (!way->trace_check) return true;
    PyObject *answer = PyObject_CallFunction(way->trace_check, "Os", array, name);
    *check_next = answer == Py_True;
    Py_DecRef(answer);
    return answer;
}

PyObject *export_array(const route *way, PyObject *array, const char *name) {
    if (!way->name_dtype) return PyObject_CallFunction(way->export, "Os", array, name);
    PyObject *dtype = PyObject_GetAttr(array, dtype_attribute);
    PyObject *text = dtype ? PyObject_CallFunctionObjArgs(way->name_dtype, dtype, NULL) : NULL;
    Py_DecRef(dtype);
    return text;
}

bool check_array(PyObject *array, const char *name) {
    route way;
    bool unused;
    if (!find_route(array, &way)) return false;
    const bool ok =
        passes_trace_check(&way, array, name, &unused) && passes_guard(&way, array, name, false);
    Py_DecRef(way.owner);
    return ok;
}
