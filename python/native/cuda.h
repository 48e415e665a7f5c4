/* Calls on CUDA tensors. Their framework gives the stream and the results' memory, through DLPack's
 * C exchange API, so that work is ordered with its own and can be captured in its graphs. */
#ifndef MXKIT_PYTHON_CUDA_H
#define MXKIT_PYTHON_CUDA_H

#include "route.h"

/* Also loads the module, the first time. */
bool find_cuda_stream(const DLPackExchangeAPI *exchange, int index, void **stream);

/* A new array of the framework's for a contiguous view, which gets its data. */
PyObject *new_cuda_array(const route *way, mxk_tensor *view);

#endif
