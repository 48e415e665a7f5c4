/* Every op that can be called by name. */
#ifndef MXKIT_DIALECTS_CATALOG_H
#define MXKIT_DIALECTS_CATALOG_H

#include "dialects/signature.h"

/* The ops of one library. */
typedef struct mxk_dialect {
    const mxk_signature *signatures;
    int count;
} mxk_dialect;

extern const mxk_dialect mxk_native_dialect, mxk_paddle_dialect, mxk_torch_dialect,
    mxk_onnx_dialect, mxk_cann_dialect;

mxk_status mxk_find_signature(const char *name, const mxk_signature **signature);

#endif
