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

__extension__ typedef __int128 int128;

/* What has reached an element. */
typedef struct total {
    int64_t terms;
    int128 integer;
    double real;
    double parts[2][2]; /* of an f64 mean: the small terms and the large, each as two doubles */
} total;

static bool sums_in_parts(oracle_dialect dialect, mxk_dtype dtype, mxk_reduce reduce) {
    return dialect == ORACLE_NATIVE && dtype == MXK_F64 && reduce == MXK_REDUCE_MEAN;
}

/* The dtype to which each step is rounded. */
static mxk_dtype step_dtype(oracle_dialect dialect, mxk_dtype dtype, mxk_reduce reduce) {
    if (dtype == MXK_F64 || (dialect == ORACLE_NATIVE && reduce == MXK_REDUCE_MEAN)) return MXK_F64;
    return dialect == ORACLE_PADDLE ? dtype : MXK_F32;
}

static double rounded(mxk_dtype dtype, double value) {
    uint8_t element[8];
    store_float(dtype, element, value);
    return load_float(dtype, element);
}

/* What rounding takes from a + b. */
static double loss(double a, double b) {
    return fabs(a) >= fabs(b) ? b - (a + b - a) : a - (a + b - b);
}

static void add_to_part(double part[2], double term) {
    const double sum = part[0] + term, rest = isfinite(sum) ? loss(part[0], term) + part[1] : 0;
    part[0] = sum + rest;
    part[1] = isfinite(sum) ? loss(sum, rest) : 0;
}

static double mean_of_parts(total *t) {
    const bool large = t->parts[1][0] != 0;
    double *part = t->parts[large];
    for (int i = 0; large && i < 2; i++) add_to_part(part, ldexp(t->parts[0][i], -64));
    const double count = (double)t->terms;
    double mean = part[0] / count;
    if (part[1] != 0) mean += (fma(-mean, count, part[0]) + part[1]) / count;
    if (part[0] == 0 && t->real == 0) return t->real; /* with the sign that a plain sum has */
    return ldexp(mean, large ? 64 : 0);
}

static void add_term(oracle_dialect dialect, mxk_dtype dtype, mxk_reduce reduce, total *t,
                     const uint8_t *element) {
    const bool is_first = t->terms++ == 0, multiplies = reduce == MXK_REDUCE_MUL;
    if (!is_float(dtype)) {
        const int64_t term = load_integer(dtype, element);
        t->integer =
            multiplies && !is_first ? (int64_t)t->integer * (int128)term : t->integer + term;
        return;
    }
    const double term = load_float(dtype, element);
    t->real = rounded(step_dtype(dialect, dtype, reduce), is_first     ? term
                                                          : multiplies ? t->real * term
                                                                       : t->real + term);
    if (!sums_in_parts(dialect, dtype, reduce)) return;
    const bool large = isnan(term) || fabs(term) >= 0x1p959;
    add_to_part(t->parts[large], ldexp(term, large ? -64 : 0));
}

static void store_total(oracle_dialect dialect, mxk_dtype dtype, mxk_reduce reduce, total *t,
                        uint8_t *element) {
    const int64_t divisor = reduce == MXK_REDUCE_MEAN ? t->terms : 1;
    if (sums_in_parts(dialect, dtype, reduce)) {
        store_float(dtype, element, mean_of_parts(t));
    } else if (is_float(dtype)) {
        const bool in_f64 = step_dtype(dialect, dtype, reduce) == MXK_F64;
        store_float(dtype, element, rounded(in_f64 ? MXK_F64 : MXK_F32, t->real / (double)divisor));
    } else {
        store_integer(dtype, element, (uint64_t)t->integer);
        const int128 sum = dialect == ORACLE_NATIVE ? t->integer : load_integer(dtype, element);
        store_integer(dtype, element,
                      (uint64_t)(sum >= 0 ? sum / divisor : -1 - (-1 - sum) / divisor));
    }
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

void oracle_put_as(oracle_dialect dialect, const mxk_tensor *indices, const mxk_tensor *values,
                   const mxk_put_params *params, const mxk_tensor *out) {
    const int axis = params->axis < 0 ? params->axis + out->rank : params->axis;
    const int64_t size = (int64_t)size_of(out->dtype), elements = mxk_numel(out);
    mxk_tensor space = *indices;
    for (int d = 0; d < space.rank; d++)
        if (params->broadcast && d != axis && space.shape[d] == 1) space.shape[d] = out->shape[d];

    const mxk_reduce reduce = params->reduce;
    const bool computes = reduce != MXK_REDUCE_ASSIGN && reduce < MXK_REDUCE_AMIN;
    int64_t position[MXK_MAX_RANK] = {0};
    total *totals = calloc((size_t)elements + 1, sizeof *totals);
    assert_non_null(totals);
    for (int64_t left = mxk_numel(&space); left > 0; left--, advance(position, &space)) {
        const int64_t at = indexed_offset(out, indices, axis, position);
        const uint8_t *update = element_at(values, position, out->rank);
        uint8_t *element = (uint8_t *)out->data + at * size;
        total *t = &totals[at];
        if (computes) {
            if (t->terms == 0 && params->include_self)
                add_term(dialect, out->dtype, reduce, t, element);
            add_term(dialect, out->dtype, reduce, t, update);
        } else if (reduce == MXK_REDUCE_ASSIGN || (t->terms++ == 0 && !params->include_self) ||
                   replaces(out->dtype, params, element, update)) {
            memcpy(element, update, (size_t)size);
        }
    }
    for (int64_t at = 0; computes && at < elements; at++)
        if (totals[at].terms)
            store_total(dialect, out->dtype, reduce, &totals[at], (uint8_t *)out->data + at * size);
    free(totals);
}

void oracle_put(const mxk_tensor *indices, const mxk_tensor *values, const mxk_put_params *params,
                const mxk_tensor *out) {
    oracle_put_as(ORACLE_NATIVE, indices, values, params, out);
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
