/* A listing of the kernel registry. */
#ifndef MXKIT_KERNELS_H
#define MXKIT_KERNELS_H

#include <mxkit/context.h>
#include <mxkit/export.h>
#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* Start from MXK_KERNEL_INFO. The strings live as long as the library. */
typedef struct mxk_kernel_info {
    size_t size;
    const char *op; /* such as "mx_quantize" */
    mxk_device_type device;
    /* Of the op's unquantised tensor. A kernel that only moves elements has one of MXK_BITS8 to
     * MXK_BITS128, and serves every dtype of that size. */
    mxk_dtype dtype;
    const char *layout;  /* the inputs it takes: "strided" or "contiguous" */
    const char *variant; /* the code that runs under the given context: on the CPU, a tier */
    const char *plugin;  /* the name of the one that brought it, or NULL */
} mxk_kernel_info;

#define MXK_KERNEL_INFO \
    { sizeof(mxk_kernel_info), NULL, MXK_DEVICE_CPU, MXK_F32, NULL, NULL, NULL }

MXK_API int mxk_kernel_count(void);

/* Describes kernel `index`, from 0 to mxk_kernel_count() - 1. A plug-in appends its own. */
MXK_API mxk_status mxk_kernel_describe(const mxk_context *context, int index,
                                       mxk_kernel_info *info);

#endif
