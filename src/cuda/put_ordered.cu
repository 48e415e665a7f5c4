/* A put with the CPU's results. A stable sort brings each element's updates together, in their
 * order, and one thread folds them. Where one index serves a whole row, only the indices are
 * sorted. */
#include <cstdlib>

#include "cuda/indexing.cuh"
#include "cuda/sort.cuh"

namespace {

/* A key is an update's target, in elements from the lowest. Its value is the update's offset. */
struct ordered_arguments {
    index_arguments keyed;
    walk carried; /* along which one index serves many elements */
    int64_t lowest;
    int size;
    sort_pairs pairs;
};

/* The offset of the tensor's lowest element, and the bits of any other's distance from that. */
struct extent {
    int64_t lowest;
    int bits;
};

extent extent_of(const mxk_tensor &tensor) {
    int64_t lowest = 0, span = 0;
    for (int d = 0; d < tensor.rank; d++) {
        const int64_t far = mxk_max(tensor.shape[d] - 1, 0) * tensor.strides[d];
        lowest += mxk_min(far, 0);
        span += std::abs(far);
    }
    return {lowest, 64 - __builtin_clzll(uint64_t(span) | 1)};
}

__global__ void make_pairs(ARGUMENTS(ordered_arguments) a) {
    const int64_t number = thread_number();
    if (number >= a.keyed.over.count) return;
    const offsets at = offsets_at(a.keyed.over, number);
    a.pairs.keys[number] = uint64_t(target_of(a.keyed, at) / a.size - a.lowest);
    a.pairs.values[number] = at.of[MXK_VALUES];
}

/* One thread's share: a sorted update, and a place along the carried dimensions. */
struct share {
    const ordered_arguments &a;
    int64_t number;
    offsets along;

    __device__ explicit share(const ordered_arguments &a)
        : a(a), number(thread_number() / a.carried.count),
          along(offsets_at(a.carried, thread_number() - number * a.carried.count)) {}

    __device__ bool exists() const { return number < a.keyed.over.count; }

    __device__ bool has_same_target(int64_t other) const {
        return other >= 0 && other < a.keyed.over.count &&
               a.pairs.keys[other] == a.pairs.keys[number];
    }

    template <int BYTES> __device__ unit<BYTES> &target() const {
        const int64_t offset = (int64_t(a.pairs.keys[number]) + a.lowest) * a.size;
        return unit_at<BYTES>(a.keyed.data[MXK_LINES], offset + along.of[MXK_LINES]);
    }

    template <int BYTES> __device__ unit<BYTES> update(int64_t which) const {
        return unit_at<BYTES>(a.keyed.data[MXK_VALUES],
                              a.pairs.values[which] + along.of[MXK_VALUES]);
    }
};

template <int BYTES> __global__ void assign_last(ARGUMENTS(ordered_arguments) a) {
    const share own(a);
    if (own.exists() && !own.has_same_target(own.number + 1))
        own.target<BYTES>() = own.update<BYTES>(own.number);
}

/* In these two, the thread of an element's first update reduces them all, for each element of a
 * unit. This one does so in the dtype. */
template <mxk_dtype T, int BYTES> __global__ void fold(ARGUMENTS(ordered_arguments) a) {
    constexpr int SIZE = MXK_NUMBER_BYTES(T);
    const share own(a);
    if (!own.exists() || own.has_same_target(own.number - 1)) return;
    const mxk_reduction &how = a.keyed.reduction;
    const bool is_extreme = how.reduce == MXK_REDUCE_AMIN || how.reduce == MXK_REDUCE_AMAX;

    /* An extreme is the same with its first update twice. */
    unit<BYTES> held = how.include_self ? own.target<BYTES>() : own.update<BYTES>(own.number);
    UNROLLED
    for (int at = 0; at < BYTES; at += SIZE)
        if (!how.include_self && !is_extreme)
            mxk_store_identity(T, how.reduce, bytes_in(held) + at);
    int64_t count = 0;
    do {
        unit<BYTES> update = own.update<BYTES>(own.number + count);
        UNROLLED
        for (int at = 0; at < BYTES; at += SIZE)
            mxk_combine(T, how.reduce, how.propagate_nan, bytes_in(held) + at,
                        bytes_in(update) + at);
    } while (own.has_same_target(own.number + ++count));
    UNROLLED
    for (int at = 0; at < BYTES; at += SIZE)
        if (how.reduce == MXK_REDUCE_MEAN)
            mxk_divide(T, bytes_in(held) + at, count + how.include_self);
    own.target<BYTES>() = held;
}

template <mxk_dtype T, mxk_accumulator_type TYPE, int BYTES>
__global__ void fold_in_accumulators(ARGUMENTS(ordered_arguments) a) {
    constexpr int SIZE = MXK_NUMBER_BYTES(T), LANES = BYTES / SIZE;
    const share own(a);
    if (!own.exists() || own.has_same_target(own.number - 1)) return;
    const mxk_reduction &how = a.keyed.reduction;

    unit<BYTES> held = own.target<BYTES>();
    mxk_accumulator accumulators[LANES];
    UNROLLED
    for (int i = 0, at = 0; i < LANES; i++, at += SIZE) {
        if (!how.include_self) mxk_store_identity(T, how.reduce, bytes_in(held) + at);
        mxk_accumulator_start(TYPE, T, &accumulators[i], bytes_in(held) + at);
    }
    int64_t count = 0;
    do {
        unit<BYTES> update = own.update<BYTES>(own.number + count);
        UNROLLED
        for (int i = 0, at = 0; i < LANES; i++, at += SIZE)
            mxk_accumulator_add(TYPE, T, how.reduce == MXK_REDUCE_MUL, &accumulators[i],
                                bytes_in(update) + at);
    } while (own.has_same_target(own.number + ++count));
    UNROLLED
    for (int i = 0, at = 0; i < LANES; i++, at += SIZE)
        mxk_accumulator_finish(TYPE, T, how.reduce == MXK_REDUCE_MEAN, &accumulators[i],
                               count + how.include_self, bytes_in(held) + at);
    own.target<BYTES>() = held;
}

/* Accumulators of more than 8 bytes take too many registers for a unit of many. */
bool folds_units(const mxk_index_job &job) {
    return unit_of(job) == WIDEST_UNIT && mxk_accumulator_for(&job.reduction) <= MXK_ACC_F64;
}

template <mxk_dtype T, int BYTES> auto kernel_for(mxk_accumulator_type type) {
    constexpr int SIZE = MXK_NUMBER_BYTES(T);
    if (type == MXK_ACC_NONE) return fold<T, BYTES>;
    if constexpr (T == MXK_F64)
        return fold_in_accumulators<T, MXK_ACC_SPLIT, SIZE>;
    else if constexpr (T == MXK_F32 || T == MXK_F16 || T == MXK_BF16)
        return type == MXK_ACC_F32 ? &fold_in_accumulators<T, MXK_ACC_F32, BYTES>
                                   : &fold_in_accumulators<T, MXK_ACC_F64, BYTES>;
    else
        return fold_in_accumulators<T, MXK_ACC_I128, SIZE>;
}

template <mxk_dtype T>
mxk_status reduce(const mxk_context *context, const mxk_index_job &job,
                  const ordered_arguments &a) {
    const mxk_accumulator_type type = mxk_accumulator_for(&job.reduction);
    const auto kernel = folds_units(job) ? kernel_for<T, WIDEST_UNIT>(type)
                                         : kernel_for<T, MXK_NUMBER_BYTES(T)>(type);
    return launch(context, kernel, a.keyed.over.count * a.carried.count, a);
}

} // namespace

mxk_status measure_ordered_put(const mxk_index_job &job, int64_t *bytes) {
    const int64_t count = arguments_of(job, ~carried_dimensions(job)).over.count;
    return measure_sort(count, extent_of(*job.out).bits, bytes);
}

mxk_status put_in_order(const mxk_context *context, const mxk_index_job &job, uint8_t *scratch,
                        int64_t room) {
    const bool assigns = job.reduction.reduce == MXK_REDUCE_ASSIGN;
    const int size = element_bytes(*job.out);
    const int bytes = assigns || folds_units(job) ? unit_of(job) : size;
    const unsigned carried = carried_dimensions(job);
    const extent targets = extent_of(*job.out);
    const index_arguments keyed = arguments_of(job, ~carried);
    ordered_arguments a{keyed, arguments_of(in_units(job, bytes), carried).over, targets.lowest,
                        size, unsorted_pairs(scratch, keyed.over.count)};
    MXK_TRY(launch(context, make_pairs, keyed.over.count, a));
    MXK_TRY(sort(context, scratch, room, keyed.over.count, targets.bits, &a.pairs));
    if (assigns)
        return with_unit(bytes, [&](auto each) {
            return launch(context, assign_last<each()>, keyed.over.count * a.carried.count, a);
        });
    return with<MXK_F32, MXK_BF16, MXK_F16, MXK_F64, MXK_I8, MXK_U8, MXK_I16, MXK_I32, MXK_I64>(
        job.reduction.dtype, [&](auto type) { return reduce<type()>(context, job, a); });
}
