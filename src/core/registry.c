#include "core/registry.h"

#include <string.h>

#include <mxkit/kernels.h>

#include "core/context.h"
#include "core/sized.h"
#include "core/status.h"

static const char *const layout_names[] = {
    [MXK_LAYOUT_CONTIGUOUS] = "contiguous", [MXK_LAYOUT_STRIDED] = "strided"};

/* NULL past the end. */
static const mxk_kernel *kernel_at(int index) {
    for (const mxk_kernel_list *const *list = mxk_builtin_kernels; *list && index >= 0; list++) {
        if (index < (*list)->count) return &(*list)->kernels[index];
        index -= (*list)->count;
    }
    return NULL;
}

static bool serves(const mxk_kernel_key *offered, const mxk_kernel_key *wanted) {
    return offered->dtype == wanted->dtype && offered->device == wanted->device &&
           (offered->layout == MXK_LAYOUT_STRIDED || wanted->layout == MXK_LAYOUT_CONTIGUOUS) &&
           strcmp(offered->op, wanted->op) == 0;
}

mxk_status mxk_find_kernel(const mxk_kernel_key *key, const mxk_kernel **kernel) {
    for (int i = 0; (*kernel = kernel_at(i)); i++)
        if (serves(&(*kernel)->key, key)) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_UNSUPPORTED, "no %s kernel serves %s %s tensors on device %s",
                    key->op, layout_names[key->layout], mxk_dtype_name(key->dtype),
                    mxk_device_name(key->device));
}

mxk_status mxk_run_kernel(const mxk_context *given, const mxk_kernel_key *key, const void *job) {
    mxk_context context;
    const mxk_kernel *kernel;
    MXK_TRY(mxk_context_read(given, &context));
    MXK_TRY(mxk_find_kernel(key, &kernel));
    return kernel->run(&context, job);
}

int mxk_kernel_count(void) {
    int count = 0;
    while (kernel_at(count)) count++;
    return count;
}

static mxk_status describe(const mxk_context *given, int index, mxk_kernel_info *info) {
    static const mxk_sized_type info_type = {
        "MXK_KERNEL_INFO", MXK_SIZE_THROUGH(mxk_kernel_info, variant), sizeof(mxk_kernel_info)};
    mxk_context context;
    MXK_TRY(mxk_context_read(given, &context));
    const mxk_kernel *kernel = kernel_at(index);
    if (!kernel)
        return MXK_FAIL(MXK_ERROR_VALUE, "index is %d; it must be from 0 to %d", index,
                        mxk_kernel_count() - 1);
    const mxk_kernel_info ours = {
        .op = kernel->key.op,
        .device = kernel->key.device,
        .dtype = kernel->key.dtype,
        .layout = layout_names[kernel->key.layout],
        .variant = kernel->variant(&context),
    };
    return mxk_sized_write(&info_type, "info", &ours, info);
}

mxk_status mxk_kernel_describe(const mxk_context *context, int index, mxk_kernel_info *info) {
    return mxk_report(__func__, describe(context, index, info));
}
