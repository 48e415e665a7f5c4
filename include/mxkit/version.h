/* The version is stated here and nowhere else: the build reads it from this file. */
#ifndef MXKIT_VERSION_H
#define MXKIT_VERSION_H

#include <mxkit/export.h>

#define MXK_VERSION "0.2.0"

/* The MXK_VERSION of the library that is loaded, which may be newer than this header's. */
MXK_API const char *mxk_version(void);

#endif
