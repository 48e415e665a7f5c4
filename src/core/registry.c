#include "core/registry.h"

#include <stdatomic.h>
#include <string.h>

#include <mxkit/kernels.h>

#include "core/check.h"
#include "core/context.h"
#include "core/status.h"

static const char *const layout_names[] = {
    [MXK_LAYOUT_CONTIGUOUS] = "contiguous", [MXK_LAYOUT_STRIDED] = "strided"};

/* Lists are only ever appended, so readers need no lock. */
enum { MOST_PLUGINS = 64 };
static const mxk_kernel_list *plugins[MOST_PLUGINS];
static atomic_int plugin_count;

/* The built-in kernels come first, so that an index keeps its meaning. NULL past the end. */
static const mxk_kernel *kernel_at(int index, const mxk_kernel_list **list) {
    const mxk_kernel_list *const *builtin = mxk_builtin_kernels;
    for (int next = 0; index >= 0 && (*builtin || next < atomic_load(&plugin_count));) {
        *list = *builtin ? *builtin++ : plugins[next++];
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

static const mxk_kernel *find_in(const mxk_kernel_list *list, const mxk_kernel_key *key) {
    for (int i = 0; i < list->count; i++)
        if (serves(&list->kernels[i].key, key)) return &list->kernels[i];
    return NULL;
}

const mxk_kernel *mxk_find_builtin(const mxk_kernel_key *key) {
    const mxk_kernel *kernel = NULL;
    for (const mxk_kernel_list *const *list = mxk_builtin_kernels; *list && !kernel; list++)
        kernel = find_in(*list, key);
    return kernel;
}

mxk_status mxk_find_kernel(const mxk_kernel_key *key, const mxk_kernel **kernel) {
    for (int i = atomic_load(&plugin_count); i-- > 0;)
        if ((*kernel = find_in(plugins[i], key))) return MXK_OK;
    if ((*kernel = mxk_find_builtin(key))) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_UNSUPPORTED, "no %s kernel serves %s %s tensors on device %s",
                    key->op, layout_names[key->layout], mxk_dtype_name(key->dtype),
                    mxk_device_name(key->device));
}

/* NULL for a built-in kernel. */
static const char *plugin_of(const mxk_kernel *kernel) {
    const mxk_kernel_list *list;
    const mxk_kernel *each;
    for (int i = 0; (each = kernel_at(i, &list)); i++)
        if (each == kernel) return list->plugin;
    return NULL;
}

mxk_status mxk_run_kernel(const mxk_kernel *kernel, const mxk_context *context, const void *job) {
    const unsigned messages = mxk_message_count();
    const mxk_status status = kernel->run(context, job);
    const char *plugin = MXK_UNLIKELY(status != MXK_OK) ? plugin_of(kernel) : NULL;
    if (plugin) mxk_ensure_message(messages, plugin, status);
    return status;
}

/* A dtype of 0 stands for any. */
static bool has_kernel(const char *op, mxk_dtype dtype) {
    const mxk_kernel_list *list;
    const mxk_kernel *kernel;
    for (int i = 0; (kernel = kernel_at(i, &list)); i++)
        if ((!dtype || kernel->key.dtype == dtype) && strcmp(kernel->key.op, op) == 0) return true;
    return false;
}

bool mxk_computes_in(const char *op, mxk_dtype dtype) {
    return dtype && dtype < MXK_BITS8 && has_kernel(op, dtype);
}

static const char *fault_of(const mxk_kernel *kernel) {
    const mxk_kernel_key *key = &kernel->key;
    if (!key->op || !has_kernel(key->op, 0)) return "names no op of mxkit's";
    if ((unsigned)key->device > MXK_DEVICE_CUSTOM) return "names no device";
    if ((unsigned)key->layout > MXK_LAYOUT_STRIDED) return "names no layout";
    if (mxk_dtype_bits(key->dtype) < 8) return "names no dtype of whole bytes";
    return kernel->run ? NULL : "has nothing to run";
}

mxk_status mxk_check_kernels(const mxk_kernel_list *list) {
    MXK_TRY(mxk_check_not_null("the plug-in's name", list->plugin));
    for (int i = 0; i < list->count; i++) {
        const char *fault = fault_of(&list->kernels[i]);
        if (fault)
            return MXK_FAIL(MXK_ERROR_VALUE, "kernel %d of %.64s %s", i, list->plugin, fault);
    }
    return MXK_OK;
}

bool mxk_is_registered(const mxk_kernel_list *list) {
    for (int i = atomic_load(&plugin_count); i-- > 0;)
        if (plugins[i] == list) return true;
    return false;
}

mxk_status mxk_register(const mxk_kernel_list *list) {
    const int count = atomic_load(&plugin_count);
    if (count == MOST_PLUGINS)
        return MXK_FAIL(MXK_ERROR_OVERFLOW, "there are %d plug-ins already, which is the most",
                        count);
    plugins[count] = list;
    atomic_store(&plugin_count, count + 1);
    return MXK_OK;
}

int mxk_kernel_count(void) {
    const mxk_kernel_list *list;
    int count = 0;
    while (kernel_at(count, &list)) count++;
    return count;
}

static mxk_status describe(const mxk_context *given, int index, mxk_kernel_info *info) {
    mxk_context context;
    MXK_TRY(mxk_context_read(given, &context));
    const mxk_kernel_list *list;
    const mxk_kernel *kernel = kernel_at(index, &list);
    if (!kernel)
        return MXK_FAIL(MXK_ERROR_VALUE, "index is %d; it must be from 0 to %d", index,
                        mxk_kernel_count() - 1);
    MXK_TRY(MXK_CHECK_SIZE("info", info, MXK_KERNEL_INFO));
    *info = (mxk_kernel_info){
        .size = sizeof *info,
        .op = kernel->key.op,
        .device = kernel->key.device,
        .dtype = kernel->key.dtype,
        .layout = layout_names[kernel->key.layout],
        .variant = kernel->variant ? kernel->variant(&context) : list->plugin,
        .plugin = list->plugin,
    };
    return MXK_OK;
}

mxk_status mxk_kernel_describe(const mxk_context *context, int index, mxk_kernel_info *info) {
    return mxk_report(__func__, describe(context, index, info));
}
