/* Kernels from a shared library. docs/plugins.md says how to write one. */
#ifndef MXKIT_PLUGIN_H
#define MXKIT_PLUGIN_H

#include <mxkit/export.h>
#include <mxkit/status.h>

/* Loads the shared library at `path`, and registers its kernels for the life of the
 * process. They come before the built-in ones and those of earlier plug-ins, in every later call
 * and plan. A plug-in for another version of mxkit is refused, and a refused one registers nothing.
 * Loading one again changes nothing. Other threads may be making calls meanwhile. */
MXK_API mxk_status mxk_plugin_load(const char *path);

#endif
