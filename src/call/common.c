#include "call/common.h"

#include "core/broadcast.h"

mxk_put_params *mxk_map_indexing(mxk_mapping *m, const mxk_op *op) {
    mxk_index_options *options = mxk_pick(m, op);
    mxk_route(m, MXK_SLOT_ARR, MXK_INDEX_ARR);
    mxk_route(m, MXK_SLOT_INDICES, MXK_INDEX_INDICES);
    mxk_route(m, MXK_SLOT_OUT, MXK_INDEX_OUT);
    options->params.axis = mxk_int_in(m, MXK_SLOT_AXIS);
    options->params.broadcast = 0;
    return &options->params;
}

void mxk_drop_updates(mxk_mapping *m) {
    mxk_launch *launch = &m->step->launch;
    mxk_index_options_of(m)->params.broadcast = 0;
    for (int operand = MXK_INDEX_INDICES; operand <= MXK_INDEX_VALUES; operand++) {
        if (!launch->tensors[operand]) continue;
        mxk_tensor *view = mxk_edit(m, operand);
        view->rank = launch->tensors[MXK_INDEX_ARR]->rank;
        for (int d = 0; d < view->rank; d++) view->shape[d] = view->strides[d] = 0;
    }
}

mxk_status mxk_map_broadcast(mxk_mapping *m) {
    enum { INPUTS, OUTPUTS };
    const mxk_tensor *x = mxk_tensor_in(m, INPUTS);
    if (m->index == 0)
        MXK_TRY(mxk_common_shape(mxk_name_of(m, INPUTS), x, m->arguments.step_count, &m->common));
    mxk_pick(m, &mxk_op_broadcast_copy);
    mxk_route(m, INPUTS, MXK_COPY_X);
    mxk_route(m, OUTPUTS, MXK_COPY_OUT);
    mxk_expand(x, &m->common, mxk_edit(m, MXK_COPY_X));
    return MXK_OK;
}
