/* Mappings that the dialects share. */
#ifndef MXKIT_CALL_COMMON_H
#define MXKIT_CALL_COMMON_H

#include "call/catalog.h"
#include "call/mapping.h"
#include "core/status.h"
#include "ops/broadcast/broadcast.h"
#include "ops/index/index.h"

/* Every signature of a put or a take starts with these slots, whatever it calls them. */
enum { MXK_SLOT_ARR, MXK_SLOT_INDICES, MXK_SLOT_AXIS, MXK_SLOT_OUT, MXK_SLOT_VALUES };

/* Picks a put or a take, and routes the first four. The parameters that it returns assign, with
 * PyTorch's rule for shapes. Negative indices wrap, and the arithmetic is native. */
mxk_put_params *mxk_map_indexing(mxk_mapping *m, const mxk_op *op);

static inline mxk_index_options *mxk_index_options_of(mxk_mapping *m) {
    return mxk_options_of(&m->step->launch);
}

/* For a put whose indices are empty: whatever the shapes were, it only copies arr. */
void mxk_drop_updates(mxk_mapping *m);

/* For a list of inputs and one of outputs, in that order. */
mxk_status mxk_map_broadcast(mxk_mapping *m);

#endif
