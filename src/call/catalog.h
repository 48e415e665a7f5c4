/* Every op that can be called by name. */
#ifndef MXKIT_CALL_CATALOG_H
#define MXKIT_CALL_CATALOG_H

#include "call/signature.h"

/* The ops of one library. */
typedef struct mxk_dialect {
    const mxk_signature *signatures;
    int count;
} mxk_dialect;

extern const mxk_dialect mxk_native_dialect;

/* Ends with NULL. src/builtins.c defines it, so that this layer names no other library. */
extern const mxk_dialect *const mxk_dialects[];

mxk_status mxk_find_signature(const char *name, const mxk_signature **signature);

#endif
