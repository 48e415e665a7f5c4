#include "core/check.h"

#include <inttypes.h>

#include "core/status.h"
#include "core/tensor.h"

mxk_status mxk_check_view(const char *name, const mxk_tensor *tensor) {
    MXK_TRY(mxk_check_not_null(name, tensor));
    if (!mxk_dtype_bits(tensor->dtype))
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %d, which is no mxk_dtype", name,
                        (int)tensor->dtype);
    if (tensor->flags)
        return MXK_FAIL(MXK_ERROR_VALUE, "%s has flags 0x%" PRIx64 "; they must be 0", name,
                        tensor->flags);
    if (mxk_count_elements(tensor) >= 0) return MXK_OK;

    if (tensor->rank < 0 || tensor->rank > MXK_MAX_RANK)
        return MXK_FAIL(MXK_ERROR_SHAPE, "%s has rank %d; it must be from 0 to %d", name,
                        tensor->rank, MXK_MAX_RANK);
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->shape[d] < 0)
            return MXK_FAIL(MXK_ERROR_SHAPE, "%s has shape %s, with a negative dimension", name,
                            mxk_format_shape(tensor).text);
    return MXK_FAIL(MXK_ERROR_OVERFLOW,
                    "%s has shape %s, which overflows the limit of 2^56 elements", name,
                    mxk_format_shape(tensor).text);
}

mxk_status mxk_check_float(const char *name, mxk_dtype dtype) {
    if (dtype == MXK_F32 || dtype == MXK_F16 || dtype == MXK_BF16) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %s; it must be f32, f16 or bf16", name,
                    mxk_dtype_name(dtype));
}

mxk_status mxk_check_axis(const char *name, const mxk_tensor *tensor, int axis, int *dimension) {
    const int rank = tensor->rank;
    if (rank == 0)
        return MXK_FAIL(MXK_ERROR_SHAPE, "%s has rank 0, so it has no axis %d", name, axis);
    if (axis < -rank || axis >= rank)
        return MXK_FAIL(MXK_ERROR_SHAPE, "axis is %d; for %s of rank %d it must be from %d to %d",
                        axis, name, rank, -rank, rank - 1);
    *dimension = axis < 0 ? axis + rank : axis;
    return MXK_OK;
}

mxk_status mxk_check_matches(const char *name, const mxk_tensor *tensor,
                             const mxk_tensor *expected) {
    MXK_TRY(mxk_check_view(name, tensor));
    if (tensor->dtype != expected->dtype)
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %s; it must be %s", name,
                        mxk_dtype_name(tensor->dtype), mxk_dtype_name(expected->dtype));
    bool same = tensor->rank == expected->rank;
    for (int d = 0; same && d < tensor->rank; d++) same = tensor->shape[d] == expected->shape[d];
    if (same) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_SHAPE, "%s has shape %s; it must be %s", name,
                    mxk_format_shape(tensor).text, mxk_format_shape(expected).text);
}

typedef struct address_range {
    uintptr_t begin, end;
} address_range;

/* The addresses from a tensor's lowest element to its highest. False if they overflow. */
static bool find_range(const mxk_tensor *tensor, address_range *range) {
    int64_t below = 0, above = 1;
    for (int d = 0; d < tensor->rank; d++) {
        int64_t reach;
        if (__builtin_mul_overflow(tensor->shape[d] - 1, tensor->strides[d], &reach) ||
            reach > MXK_MAX_ELEMENTS || reach < -MXK_MAX_ELEMENTS)
            return false;
        below += mxk_max(-reach, 0);
        above += mxk_max(reach, 0);
    }
    const int bits = mxk_dtype_bits(tensor->dtype);
    const uintptr_t origin = (uintptr_t)tensor->data;
    return below + above <= MXK_MAX_ELEMENTS &&
           !__builtin_sub_overflow(origin, mxk_div_up(below * bits, 8), &range->begin) &&
           !__builtin_add_overflow(origin, mxk_div_up(above * bits, 8), &range->end);
}

static mxk_status check_operand(const mxk_operand *operand, const mxk_operand *first,
                                address_range *range) {
    const mxk_tensor *tensor = operand->tensor;
    const mxk_device device = tensor->device, expected = first->tensor->device;
    if (device.type != expected.type || device.index != expected.index)
        return MXK_FAIL(MXK_ERROR_DEVICE, "%s is on %s:%d, but %s is on %s:%d", operand->name,
                        mxk_device_name(device.type), device.index, first->name,
                        mxk_device_name(expected.type), expected.index);
    if (mxk_count_elements(tensor) == 0) return MXK_OK;
    if (!tensor->data) return MXK_FAIL(MXK_ERROR_NULL, "%s->data is NULL", operand->name);
    if (operand->is_output && !mxk_is_contiguous(tensor))
        return MXK_FAIL(MXK_ERROR_STRIDED, "%s is strided; an output must be contiguous",
                        operand->name);
    if (!find_range(tensor, range))
        return MXK_FAIL(MXK_ERROR_OVERFLOW, "%s has a shape and strides that overflow an address",
                        operand->name);
    return MXK_OK;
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
            if ((operands[i].is_output || operands[j].is_output) &&
                ranges[i].begin < ranges[j].end && ranges[j].begin < ranges[i].end)
                return MXK_FAIL(MXK_ERROR_OVERLAP, "%s overlaps %s; an output needs its own memory",
                                operands[i].name, operands[j].name);
    }
    return MXK_OK;
}
