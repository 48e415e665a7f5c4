/* Every op that can be called by name. */
#ifndef MXKIT_CALL_CATALOG_H
#define MXKIT_CALL_CATALOG_H

#include "ops/op.h"

/* The ops of one library. */
typedef struct mxk_dialect {
    const mxk_signature *signatures;
    int count;
} mxk_dialect;

/* Our own ops on lists of tensors, which need a mapping as other libraries' ops do. */
extern const mxk_dialect mxk_list_ops;

/* Ends with NULL. src/builtins.c defines it, so that this layer names no other library. */
extern const mxk_dialect *const mxk_dialects[];

mxk_status mxk_find_signature(const char *name, const mxk_signature **signature);

#endif
