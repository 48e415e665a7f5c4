#include "cuda.h"

#include "dtypes.h"
#include "result.h"

static bool load_module(void) {
    static bool is_loaded;
    if (is_loaded) return true;
    PyObject *loader = PyImport_ImportModule("mxkit._cuda");
    PyObject *none = loader ? PyObject_CallMethod(loader, "load", NULL) : NULL;
    is_loaded = none;
    Py_DecRef(none);
    Py_DecRef(loader);
    return none;
}

bool find_cuda_stream(const DLPackExchangeAPI *exchange, int index, void **stream) {
    return load_module() && exchange->current_work_stream(kDLCUDA, index, stream) == 0;
}

static void raise_memory_error(void *context, const char *kind, const char *message) {
    (void)context, (void)kind;
    PyErr_SetString(PyExc_MemoryError, message);
}

static void take_data(const DLManagedTensorVersioned *managed, mxk_tensor *view) {
    const DLTensor *given = &managed->dl_tensor;
    view->data = given->data ? (char *)given->data + given->byte_offset : NULL;
}

static PyObject *new_by_route(const route *way, mxk_tensor *view) {
    PyObject *array =
        PyObject_CallFunction(way->empty, "NsN", shape_tuple(view), dtype_name(view->dtype),
                              PyUnicode_FromFormat("cuda:%d", view->device.index));
    DLManagedTensorVersioned *managed;
    if (!array || way->exchange->managed_tensor_from_py_object_no_sync(array, &managed) != 0) {
        Py_DecRef(array);
        return NULL;
    }
    take_data(managed, view);
    if (managed->deleter) managed->deleter(managed); /* the array keeps the memory */
    return array;
}

PyObject *new_cuda_array(const route *way, mxk_tensor *view) {
    if (way->empty) return new_by_route(way, view);
    const DLPackExchangeAPI *exchange = way->exchange;
    DLTensor wanted = {.device = {kDLCUDA, view->device.index},
                       .ndim = view->rank,
                       .dtype = dtype_to_dlpack(view->dtype),
                       .shape = view->shape};
    DLManagedTensorVersioned *managed;
    void *array;
    if (exchange->managed_tensor_allocator(&wanted, &managed, NULL, raise_memory_error) != 0)
        return NULL;
    take_data(managed, view);
    return exchange->managed_tensor_to_py_object_no_sync(managed, &array) == 0 ? array : NULL;
}
