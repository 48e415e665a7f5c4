#include "index_oracle.h"

#include <math.h>

#include "oracle.h"
#include "test.h"

static size_t size_of(mxk_dtype dtype) { return (size_t)mxk_dtype_bits(dtype) / 8; }

static bool is_float(mxk_dtype dtype) { return dtype <= MXK_BF16 || dtype == MXK_F64; }

static double load_float(mxk_dtype dtype, const void *element) {
    double value;
    if (dtype != MXK_F64) return oracle_load(dtype, element, 0);
    memcpy(&value, element, sizeof value);
    return value;
}

static void store_float(mxk_dtype dtype, void *element, double value) {
    if (isnan(value)) value = (double)NAN;
    if (dtype == MXK_F64)
        memcpy(element, &value, sizeof value);
    else
        oracle_store(dtype, element, 0, value);
}

/* Tests run on little-endian machines. */
static int64_t load_integer(mxk_dtype dtype, const uint8_t *element) {
    int64_t value = dtype != MXK_U8 && element[size_of(dtype) - 1] >= 128 ? -1 : 0;
    memcpy(&value, element, size_of(dtype));
    return value;
}

static void store_integer(mxk_dtype dtype, void *element, uint64_t value) {
    memcpy(element, &value, size_of(dtype));
}

void oracle_store_number(mxk_dtype dtype, void *array, int64_t index, double value) {
    uint8_t *element = (uint8_t *)array + (size_t)index * size_of(dtype);
    if (is_float(dtype))
        store_float(dtype, element, value);
    else
        store_integer(dtype, element, (uint64_t)(int64_t)value);
}

static bool replaces(mxk_dtype dtype, const mxk_put_params *params, const uint8_t *element,
                     const uint8_t *update) {
    const bool greatest = params->reduce == MXK_REDUCE_AMAX;
    if (!is_float(dtype)) {
        const int64_t held = load_integer(dtype, element), offered = load_integer(dtype, update);
        return greatest ? offered > held : offered < held;
    }
    const double held = load_float(dtype, element), offered = load_float(dtype, update);
    if (params->propagate_nan && isnan(offered)) return !isnan(held);
    return greatest ? offered > held : offered < held;
}

static void update_element(mxk_dtype dtype, const mxk_put_params *params, bool overwrites,
                           uint8_t *element, const uint8_t *update) {
    const mxk_reduce reduce = params->reduce;
    const bool multiplies = reduce == MXK_REDUCE_MUL;
    if (reduce == MXK_REDUCE_ASSIGN || reduce >= MXK_REDUCE_AMIN) {
        if (reduce == MXK_REDUCE_ASSIGN || overwrites || replaces(dtype, params, element, update))
            memcpy(element, update, size_of(dtype));
    } else if (is_float(dtype)) {
        const double a = load_float(dtype, element), b = load_float(dtype, update);
        store_float(dtype, element, overwrites ? b : multiplies ? a * b : a + b);
    } else {
        const uint64_t a = (uint64_t)load_integer(dtype, element);
        const uint64_t b = (uint64_t)load_integer(dtype, update);
        store_integer(dtype, element, overwrites ? b : multiplies ? a * b : a + b);
    }
}

static void divide_element(mxk_dtype dtype, uint8_t *element, int64_t count) {
    if (is_float(dtype)) {
        const double quotient = load_float(dtype, element) / (double)count;
        store_float(dtype, element, dtype == MXK_F64 ? quotient : (double)(float)quotient);
        return;
    }
    const int64_t sum = load_integer(dtype, element);
    store_integer(dtype, element, (uint64_t)(sum >= 0 ? sum / count : -1 - (-1 - sum) / count));
}

/* The tensor is aligned with the position on the right, and repeats where it has size 1. */
static int64_t offset_at(const mxk_tensor *tensor, const int64_t *position, int rank) {
    int64_t offset = 0;
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->shape[d] != 1) offset += position[rank - tensor->rank + d] * tensor->strides[d];
    return offset;
}

static uint8_t *element_at(const mxk_tensor *tensor, const int64_t *position, int rank) {
    return (uint8_t *)tensor->data +
           offset_at(tensor, position, rank) * (int64_t)size_of(tensor->dtype);
}

static void advance(int64_t *position, const mxk_tensor *space) {
    for (int d = space->rank - 1; d >= 0 && ++position[d] == space->shape[d]; d--) position[d] = 0;
}

static int64_t indexed_offset(const mxk_tensor *arr, const mxk_tensor *indices, int axis,
                              const int64_t *position) {
    int64_t target[MXK_MAX_RANK];
    memcpy(target, position, sizeof target);
    target[axis] = load_integer(indices->dtype, element_at(indices, position, arr->rank));
    if (target[axis] < 0) target[axis] += arr->shape[axis];
    return offset_at(arr, target, arr->rank);
}

void oracle_put(const mxk_tensor *indices, const mxk_tensor *values, const mxk_put_params *params,
                const mxk_tensor *out) {
    const int axis = params->axis < 0 ? params->axis + out->rank : params->axis;
    const int64_t size = (int64_t)size_of(out->dtype), elements = mxk_numel(out);
    mxk_tensor space = *indices;
    for (int d = 0; d < space.rank; d++)
        if (params->broadcast && d != axis && space.shape[d] == 1) space.shape[d] = out->shape[d];

    int64_t position[MXK_MAX_RANK] = {0}, *hits = calloc((size_t)elements + 1, sizeof *hits);
    assert_non_null(hits);
    for (int64_t left = mxk_numel(&space); left > 0; left--, advance(position, &space)) {
        const int64_t at = indexed_offset(out, indices, axis, position);
        const bool overwrites = hits[at]++ == 0 && !params->include_self;
        update_element(out->dtype, params, overwrites, (uint8_t *)out->data + at * size,
                       element_at(values, position, out->rank));
    }
    for (int64_t at = 0; params->reduce == MXK_REDUCE_MEAN && at < elements; at++)
        if (hits[at])
            divide_element(out->dtype, (uint8_t *)out->data + at * size,
                           hits[at] + params->include_self);
    free(hits);
}

void oracle_take(const mxk_tensor *arr, const mxk_tensor *indices, const mxk_take_params *params,
                 const mxk_tensor *out) {
    const int axis = params->axis < 0 ? params->axis + out->rank : params->axis;
    const int64_t size = (int64_t)size_of(out->dtype);
    int64_t position[MXK_MAX_RANK] = {0};
    for (int64_t at = 0, count = mxk_numel(out); at < count; at++, advance(position, out))
        memcpy((uint8_t *)out->data + at * size,
               (uint8_t *)arr->data + indexed_offset(arr, indices, axis, position) * size,
               (size_t)size);
}

void oracle_broadcast(const mxk_tensor *x, const mxk_tensor *out) {
    const int64_t size = (int64_t)size_of(out->dtype);
    int64_t position[MXK_MAX_RANK] = {0};
    for (int64_t at = 0, count = mxk_numel(out); at < count; at++, advance(position, out))
        memcpy((uint8_t *)out->data + at * size, element_at(x, position, out->rank), (size_t)size);
}
