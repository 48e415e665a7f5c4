/* What a plug-in includes, with the jobs of the ops that it serves.
 *
 * This interface shows the library's insides, so it is outside the compatibility promise: any
 * release may change it, and a plug-in loads only into the version that it was built for. It links
 * nothing of mxkit's, since the process may hold that statically. All it can call is the host's
 * table and the inline functions of these headers. */
#ifndef MXKIT_CORE_PLUGIN_H
#define MXKIT_CORE_PLUGIN_H

#include <mxkit/version.h>

#include "core/common.h"
#include "core/parallel.h"
#include "core/registry.h"

typedef struct mxk_host {
    /* Sets the text of mxk_last_error. A kernel or `open` should, on the thread that called it,
     * before it returns a failure. Otherwise the text has only its name and the status. */
    void (*set_message)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    /* See core/parallel.h. */
    void (*parallel_for)(const mxk_context *context, int64_t count, int64_t grain,
                         mxk_range_fn *body, void *argument);
    /* The built-in kernel for a key, or NULL: for a plug-in that passes some jobs on. */
    const mxk_kernel *(*builtin_kernel)(const mxk_kernel_key *key);
    int (*dtype_bits)(mxk_dtype dtype);
} mxk_host;

typedef struct mxk_plugin {
    const char *version; /* MXK_VERSION. This field alone is the same in every release. */
    mxk_kernel_list kernels;
    /* Called once, before any kernel, and may refuse. `host` lasts for ever. May be NULL. */
    mxk_status (*open)(const mxk_host *host);
} mxk_plugin;

/* Defines the one symbol that a plug-in exports. `kernels` is an array of mxk_kernel. */
#define MXK_PLUGIN(name, kernels, open)          \
    MXK_API const mxk_plugin mxk_this_plugin = { \
        MXK_VERSION, {name, kernels, MXK_COUNT(kernels)}, open}

#endif
