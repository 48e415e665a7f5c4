/* Devices, streams and memory, on the host. Work is finished when the call that queued it returns.
 */
#ifndef MXKIT_ACL_RT_H
#define MXKIT_ACL_RT_H

#include <acl/acl_base.h>

typedef enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST = 0,
    ACL_MEM_MALLOC_HUGE_ONLY = 1,
    ACL_MEM_MALLOC_NORMAL_ONLY = 2,
} aclrtMemMallocPolicy;

typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST = 0,
    ACL_MEMCPY_HOST_TO_DEVICE = 1,
    ACL_MEMCPY_DEVICE_TO_HOST = 2,
    ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
    ACL_MEMCPY_DEFAULT = 4,
} aclrtMemcpyKind;

/* Any id from 0 will do. */
MXK_ACL_API aclError aclrtSetDevice(int32_t deviceId);
MXK_ACL_API aclError aclrtResetDevice(int32_t deviceId);

/* A stream is a token that owns nothing, and is never read through. */
MXK_ACL_API aclError aclrtCreateStream(aclrtStream *stream);
MXK_ACL_API aclError aclrtSynchronizeStream(aclrtStream stream);
MXK_ACL_API aclError aclrtDestroyStream(aclrtStream stream);

/* Aligned to 64 bytes, under any policy. */
MXK_ACL_API aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy);
MXK_ACL_API aclError aclrtFree(void *devPtr);

/* Copies `count` bytes, which must be no more than destMax. All kinds are alike. */
MXK_ACL_API aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                                 aclrtMemcpyKind kind);

#endif
