#include "cuda.h"

#include "dtypes.h"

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

PyObject *new_cuda_array(const DLPackExchangeAPI *exchange, mxk_tensor *view) {
    DLTensor wanted = {.device = {kDLCUDA, view->device.index},
                       .ndim = view->rank,
                       .dtype = dtype_to_dlpack(view->dtype),
                       .shape = view->shape};
    DLManagedTensorVersioned *managed;
    void *array;
    if (exchange->managed_tensor_allocator(&wanted, &managed, NULL, raise_memory_error) != 0)
        return NULL;
    const DLTensor *given = &managed->dl_tensor;
    view->data = given->data ? (char *)given->data + given->byte_offset : NULL;
    return exchange->managed_tensor_to_py_object_no_sync(managed, &array) == 0 ? array : NULL;
}
