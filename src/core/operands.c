#include "core/operands.h"

#include <stdlib.h>

#include "core/status.h"
#include "core/tensor.h"

/* In bytes: from a tensor's data down to its lowest element, and up past its highest. */
typedef struct reach {
    int64_t below, above;
} reach;

typedef struct address_range {
    uintptr_t begin, end;
} address_range;

/* False if it overflows. */
static bool find_reach(const mxk_tensor *tensor, reach *found) {
    int64_t below = 0, above = 1;
    for (int d = 0; d < tensor->rank; d++) {
        int64_t far;
        if (__builtin_mul_overflow(tensor->shape[d] - 1, tensor->strides[d], &far) ||
            far > MXK_MAX_ELEMENTS || far < -MXK_MAX_ELEMENTS)
            return false;
        below += mxk_max(-far, 0);
        above += mxk_max(far, 0);
    }
    if (below + above > MXK_MAX_ELEMENTS) return false;
    *found = (reach){mxk_bytes_of(below, tensor->dtype), mxk_bytes_of(above, tensor->dtype)};
    return true;
}

/* Whether each dimension steps over all of those with smaller strides. That holds for any slice or
 * permutation of a contiguous tensor. Its reach must have been found, so that nothing overflows. */
static bool elements_lie_apart(const mxk_tensor *tensor) {
    for (int d = 0; d < tensor->rank; d++) {
        if (tensor->shape[d] == 1) continue;
        const int64_t stride = llabs(tensor->strides[d]);
        int64_t spanned = 0;
        for (int e = 0; e < tensor->rank; e++)
            if (e != d && tensor->shape[e] > 1 && llabs(tensor->strides[e]) <= stride)
                spanned += (tensor->shape[e] - 1) * llabs(tensor->strides[e]);
        if (stride <= spanned) return false;
    }
    return true;
}

static bool is_same_view(const mxk_tensor *a, const mxk_tensor *b) {
    bool same = a->data == b->data && a->dtype == b->dtype && mxk_has_shape(a, b->rank, b->shape);
    for (int d = 0; same && d < a->rank; d++)
        same = a->shape[d] == 1 || a->strides[d] == b->strides[d];
    return same;
}

static mxk_status refuse_overflow(const mxk_operand *operand) {
    return MXK_FAIL(MXK_ERROR_OVERFLOW, "%s has a shape and strides that overflow an address",
                    operand->name);
}

/* An empty tensor reaches nothing. */
static mxk_status check_strides(const mxk_operand *operand, reach *found) {
    const mxk_tensor *tensor = operand->tensor;
    *found = (reach){0, 0};
    if (mxk_count_elements(tensor) == 0) return MXK_OK;
    if (operand->role == MXK_OUTPUT && !mxk_is_contiguous(tensor))
        return MXK_FAIL(MXK_ERROR_STRIDED, "%s is strided; this output must be contiguous",
                        operand->name);
    if (!find_reach(tensor, found)) return refuse_overflow(operand);
    if (operand->role >= MXK_STRIDED_OUTPUT && !elements_lie_apart(tensor))
        return MXK_FAIL(MXK_ERROR_OVERLAP,
                        "%s has strides under which its own elements may overlap", operand->name);
    return MXK_OK;
}

static mxk_status check_operand(const mxk_operand *operand, const mxk_operand *first,
                                address_range *range) {
    const mxk_tensor *tensor = operand->tensor;
    const mxk_device device = tensor->device, expected = first->tensor->device;
    if (device.type != expected.type || device.index != expected.index)
        return MXK_FAIL(MXK_ERROR_DEVICE, "%s is on %s:%d, but %s is on %s:%d", operand->name,
                        mxk_device_name(device.type), device.index, first->name,
                        mxk_device_name(expected.type), expected.index);
    reach found;
    MXK_TRY(check_strides(operand, &found));
    if (!found.above) return MXK_OK;
    if (!tensor->data) return MXK_FAIL(MXK_ERROR_NULL, "%s->data is NULL", operand->name);
    if (__builtin_sub_overflow((uintptr_t)tensor->data, found.below, &range->begin) ||
        __builtin_add_overflow((uintptr_t)tensor->data, found.above, &range->end))
        return refuse_overflow(operand);
    return MXK_OK;
}

/* For two operands whose ranges meet, in the order of their list. */
static mxk_status check_sharing(const mxk_operand *earlier, const mxk_operand *later) {
    const mxk_operand *output = later->role == MXK_INPUT ? earlier : later;
    const mxk_operand *other = output == later ? earlier : later;
    if (output->role == MXK_INPUT) return MXK_OK;
    if (output->role != MXK_OUTPUT_OR_IN_PLACE)
        return MXK_FAIL(MXK_ERROR_OVERLAP, "%s overlaps %s; an output needs its own memory",
                        output->name, other->name);
    const mxk_operand *partner = output - 1;
    const bool in_place = partner->tensor && is_same_view(output->tensor, partner->tensor);
    if (in_place && other == partner) return MXK_OK;
    if (in_place && other->role == MXK_INPUT)
        return MXK_FAIL(MXK_ERROR_OVERLAP, "%s overlaps %s; to work in place, pass a copy of %s",
                        output->name, other->name, other->name);
    return MXK_FAIL(
        MXK_ERROR_OVERLAP,
        "%s overlaps %s; it needs its own memory, unless it is the very same view as %s",
        output->name, other->name, partner->name);
}

mxk_status mxk_check_memory(const mxk_operand *operands, int count) {
    address_range ranges[MXK_MAX_OPERANDS];
    const mxk_operand *first = NULL;
    for (int i = 0; i < count; i++) {
        ranges[i] = (address_range){0, 0};
        if (!operands[i].tensor) continue;
        if (!first) first = &operands[i];
        MXK_TRY(check_operand(&operands[i], first, &ranges[i]));
        for (int j = 0; j < i; j++)
            if (operands[j].tensor && ranges[i].begin < ranges[j].end &&
                ranges[j].begin < ranges[i].end)
                MXK_TRY(check_sharing(&operands[j], &operands[i]));
    }
    return MXK_OK;
}

mxk_status mxk_check_strides(const mxk_operand *operands, int count) {
    reach found;
    for (int i = 0; i < count; i++)
        if (operands[i].tensor) MXK_TRY(check_strides(&operands[i], &found));
    return MXK_OK;
}

mxk_layout mxk_layout_of(const mxk_operand *operands, int count) {
    for (int i = 0; i < count; i++)
        if (operands[i].tensor && operands[i].role != MXK_OUTPUT &&
            !mxk_is_contiguous(operands[i].tensor))
            return MXK_LAYOUT_STRIDED;
    return MXK_LAYOUT_CONTIGUOUS;
}
