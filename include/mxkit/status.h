/* How calls report failure. The library never prints or aborts, and a call that fails leaves
 * every output as it was. */
#ifndef MXKIT_STATUS_H
#define MXKIT_STATUS_H

#include <mxkit/export.h>

typedef enum mxk_status {
    MXK_OK = 0,
    MXK_ERROR_NULL = 1,        /* a required pointer is NULL */
    MXK_ERROR_VALUE = 2,       /* a parameter, or an environment variable, is out of range */
    MXK_ERROR_DTYPE = 3,       /* a tensor has the wrong dtype */
    MXK_ERROR_SHAPE = 4,       /* a rank, shape or axis is wrong */
    MXK_ERROR_STRIDED = 5,     /* a tensor that must be contiguous is not */
    MXK_ERROR_OVERLAP = 6,     /* an output shares memory with another tensor */
    MXK_ERROR_OVERFLOW = 7,    /* a size or an address does not fit */
    MXK_ERROR_DEVICE = 8,      /* the tensors are on different devices */
    MXK_ERROR_UNSUPPORTED = 9, /* no kernel serves this device and dtype */
    MXK_ERROR_INDEX = 10,      /* an index is out of range */
    MXK_ERROR_MEMORY = 11,     /* the context's scratch is too small, or the heap is */
    MXK_ERROR_DRIVER = 12,     /* a device or its driver is missing, or has failed */
} mxk_status;

/* Why this thread's latest failed call failed: the function, the argument, what it was and what it
 * should be. Never NULL. The text stays until the thread's next failure. */
MXK_API const char *mxk_last_error(void);

#endif
