/* The kernel registry: the only way from an op to a back end. */
#ifndef MXKIT_CORE_REGISTRY_H
#define MXKIT_CORE_REGISTRY_H

#include <mxkit/context.h>
#include <mxkit/tensor.h>

typedef enum mxk_layout { MXK_LAYOUT_CONTIGUOUS, MXK_LAYOUT_STRIDED } mxk_layout;

typedef struct mxk_kernel_key {
    const char *op;
    mxk_device_type device;
    mxk_layout layout; /* of the inputs; a strided kernel also serves contiguous ones */
    mxk_dtype dtype;
} mxk_kernel_key;

typedef struct mxk_kernel {
    mxk_kernel_key key;
    /* `job` is the op's struct from src/jobs, already checked. */
    mxk_status (*run)(const mxk_context *context, const void *job);
    /* Names the code that `run` would use. */
    const char *(*variant)(const mxk_context *context);
    /* The context->scratch_bytes that `run` needs, for a job without data. NULL means none. */
    size_t (*scratch_bytes)(const mxk_context *context, const void *job);
} mxk_kernel;

/* A back end's kernels. */
typedef struct mxk_kernel_list {
    const mxk_kernel *kernels;
    int count;
} mxk_kernel_list;

/* Ends with NULL. src/builtins.c defines it, above both sides, so that core names no back end. */
extern const mxk_kernel_list *const mxk_builtin_kernels[];

/* The first kernel that serves `key`. There is no fallback to another device or dtype. */
mxk_status mxk_find_kernel(const mxk_kernel_key *key, const mxk_kernel **kernel);

/* Runs `job` on that kernel, under the caller's own context. */
mxk_status mxk_run_kernel(const mxk_context *given, const mxk_kernel_key *key, const void *job);

#endif
