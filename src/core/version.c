#include <mxkit/version.h>

const char *mxk_version(void) { return MXK_VERSION; }
