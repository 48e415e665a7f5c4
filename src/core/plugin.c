#include "core/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <mxkit/plugin.h>

#include "core/status.h"

static const mxk_host host = {mxk_set_message, mxk_parallel_for, mxk_find_builtin, mxk_dtype_bits};

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static mxk_status check_plugin(const char *path, const mxk_plugin *plugin) {
    if (!plugin)
        return MXK_FAIL(MXK_ERROR_VALUE, "%.256s is no plug-in: it has no MXK_PLUGIN", path);
    if (strcmp(plugin->version, MXK_VERSION) != 0)
        return MXK_FAIL(MXK_ERROR_UNSUPPORTED,
                        "%.256s was built for mxkit %.32s, and this is %s; build it again", path,
                        plugin->version, MXK_VERSION);
    return mxk_check_kernels(&plugin->kernels);
}

static mxk_status open_plugin(const mxk_plugin *plugin) {
    if (mxk_is_registered(&plugin->kernels)) return MXK_OK;
    const unsigned messages = mxk_message_count();
    const mxk_status status = plugin->open ? plugin->open(&host) : MXK_OK;
    if (status == MXK_OK) return mxk_register(&plugin->kernels);
    mxk_ensure_message(messages, plugin->kernels.plugin, status);
    return status;
}

static mxk_status load(const char *path) {
    MXK_TRY(mxk_check_not_null("path", path));
    char file[PATH_MAX]; /* dlopen would search for a bare name */
    if (snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path) >= PATH_MAX)
        return MXK_FAIL(MXK_ERROR_VALUE, "path is longer than %d bytes", PATH_MAX - 1);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) return MXK_FAIL(MXK_ERROR_VALUE, "%s", dlerror());
    const mxk_plugin *plugin = dlsym(library, "mxk_this_plugin");
    mxk_status status = check_plugin(path, plugin);
    if (status != MXK_OK) {
        dlclose(library);
        return status;
    }
    /* From here it stays loaded, since even an `open` that fails may have left code running. */
    pthread_mutex_lock(&loading);
    status = open_plugin(plugin);
    pthread_mutex_unlock(&loading);
    return status;
}

mxk_status mxk_plugin_load(const char *path) { return mxk_report(__func__, load(path)); }
