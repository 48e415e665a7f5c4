#include "cuda/walk.cuh"

walk walk_over(const mxk_tensor *views, int count, unsigned chosen) {
    walk over{{}, 1};
    int order[MXK_MAX_RANK] = {}, rank = 0;
    for (int d = views->rank - 1; d >= 0; d--) {
        if (!(chosen >> d & 1)) continue;
        order[rank++] = d;
        over.count *= views->shape[d];
    }
    mxk_dims_merge(over.dims, views, count, order, rank);
    for (int i = 0; i < count; i++)
        for (int d = 0; d < over.dims->rank; d++) over.dims[i].stride[d] *= element_bytes(views[i]);
    return over;
}

int innermost(const mxk_tensor &view) {
    int d = view.rank - 1;
    while (d >= 0 && view.shape[d] == 1) d--;
    return d;
}

int widest_unit(const mxk_tensor &view) {
    const int size = element_bytes(view), last = innermost(view);
    if (last < 0 || view.strides[last] != 1) return size;
    uintptr_t all = WIDEST_UNIT | reinterpret_cast<uintptr_t>(view.data);
    all |= uintptr_t(view.shape[last] * size);
    for (int d = 0; d < last; d++)
        if (view.shape[d] > 1) all |= uintptr_t(view.strides[d] * size);
    return int(all & -all);
}

void group_elements(mxk_tensor *views, int count, int elements) {
    const int last = innermost(*views);
    for (mxk_tensor *view = views; elements > 1 && view < views + count; view++) {
        view->shape[last] /= elements;
        view->strides[last] *= elements;
    }
}
