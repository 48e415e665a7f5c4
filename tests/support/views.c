#include "views.h"

/* Returns the elements that the view spans, and in `origin` where its first one lies among them. */
static int64_t choose_strides(mxk_tensor *view, bool may_broadcast, int64_t *origin) {
    *origin = 0;
    if (random_below(3) == 0 || view->rank == 0 || mxk_numel(view) == 0) return mxk_numel(view);
    int order[MXK_MAX_RANK];
    for (int d = 0; d < MXK_MAX_RANK; d++) order[d] = d;
    for (int swaps = random_below(3); swaps > 0; swaps--) {
        const int a = random_below(view->rank), b = random_below(view->rank), held = order[a];
        order[a] = order[b];
        order[b] = held;
    }
    int64_t span = 1;
    for (int i = view->rank - 1; i >= 0; i--) {
        const int d = order[i], kind = random_between(!may_broadcast, 11);
        const int64_t stride = kind == 0 ? 0 : span + (kind < 4 ? random_between(1, 2) : 0);
        view->strides[d] = random_below(6) ? stride : -stride;
        if (view->strides[d] < 0) *origin += stride * (view->shape[d] - 1);
        span += stride * (view->shape[d] - 1);
    }
    return span;
}

static int64_t offset_of(const mxk_tensor *view, int64_t index) {
    int64_t offset = 0;
    for (int d = view->rank - 1; d >= 0; index /= view->shape[d--])
        offset += index % view->shape[d] * view->strides[d];
    return offset;
}

static void copy_element(const uint8_t *from, int64_t at, uint8_t *to, int64_t index, int bits) {
    if (bits > 4) {
        memcpy(to + index * bits / 8, from + at * bits / 8, (size_t)bits / 8);
        return;
    }
    const int nibble = from[at / 2] >> at % 2 * 4 & 15;
    to[index / 2] = (uint8_t)(index % 2 ? to[index / 2] | nibble << 4 : nibble);
}

mxk_tensor random_view(mxk_tensor *dense, filler *fill) {
    const int bits = mxk_dtype_bits(dense->dtype);
    mxk_tensor view = *dense;
    int64_t origin, span = choose_strides(&view, true, &origin);
    if (bits == 4 && origin % 2) origin++, span++; /* data points at a whole byte */
    uint8_t *memory = guarded((span * bits + 7) / 8);
    fill(dense->dtype, memory, span);
    view.data = memory + origin * bits / 8;

    allocate(dense);
    for (int64_t i = 0, count = mxk_numel(dense); i < count; i++)
        copy_element(memory, origin + offset_of(&view, i), dense->data, i, bits);
    return view;
}

mxk_tensor random_target(const mxk_tensor *dense) {
    const int size = mxk_dtype_bits(dense->dtype) / 8;
    mxk_tensor view = *dense;
    int64_t origin;
    const int64_t span = choose_strides(&view, false, &origin);
    view.data = guarded(span * size) + origin * size;
    return view;
}

void copy_view(const mxk_tensor *from, const mxk_tensor *to) {
    const int64_t count = mxk_numel(from);
    if (count && mxk_is_contiguous(from) && mxk_is_contiguous(to)) {
        memcpy(to->data, from->data, mxk_nbytes(from));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        copy_element(from->data, offset_of(from, i), to->data, offset_of(to, i),
                     mxk_dtype_bits(from->dtype));
}

mxk_tensor copy_of(const mxk_tensor *view) {
    mxk_tensor dense = mxk_contiguous(NULL, view->dtype, view->rank, view->shape);
    allocate(&dense);
    copy_view(view, &dense);
    return dense;
}
