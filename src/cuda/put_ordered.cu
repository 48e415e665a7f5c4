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

unsigned carried_dimensions(const mxk_index_job &job) {
    unsigned carried = 0;
    for (int d = 0; d < job.views->rank; d++)
        if (job.views[MXK_INDICES].strides[d] == 0 && job.views[MXK_LINES].strides[d] != 0)
            carried |= 1U << d;
    return carried;
}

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

template <mxk_dtype FROM, mxk_dtype TO> DEVICE void convert(const uint8_t *from, uint8_t *to) {
    if (FROM == TO)
        memcpy(to, from, MXK_NUMBER_BYTES(TO));
    else if (mxk_is_float(FROM))
        mxk_store_result(TO, to, mxk_load_float(FROM, from, 0));
    else
        mxk_store_integer(TO, to, uint64_t(mxk_load_integer(FROM, from)));
}

/* The thread of an element's first update reduces them all in SUM, for each element of a unit. */
template <mxk_dtype T, mxk_dtype SUM, int BYTES>
__global__ void fold(ARGUMENTS(ordered_arguments) a) {
    constexpr int SIZE = MXK_NUMBER_BYTES(T), LANES = BYTES / SIZE;
    const share own(a);
    if (!own.exists() || own.has_same_target(own.number - 1)) return;
    const mxk_reduction &how = a.keyed.reduction;
    const bool is_extreme = how.reduce == MXK_REDUCE_AMIN || how.reduce == MXK_REDUCE_AMAX;

    /* An extreme is the same with its first update twice. */
    unit<BYTES> held = a.keyed.include_self ? own.target<BYTES>() : own.update<BYTES>(own.number);
    unit<MXK_NUMBER_BYTES(SUM)> sums[LANES], term;
    UNROLLED
    for (int i = 0, at = 0; i < LANES; i++, at += SIZE) {
        convert<T, SUM>(bytes_in(held) + at, bytes_in(sums[i]));
        if (!a.keyed.include_self && !is_extreme)
            mxk_store_identity(SUM, how.reduce, bytes_in(sums[i]));
    }
    int64_t count = 0;
    do {
        unit<BYTES> update = own.update<BYTES>(own.number + count);
        UNROLLED
        for (int i = 0, at = 0; i < LANES; i++, at += SIZE) {
            convert<T, SUM>(bytes_in(update) + at, bytes_in(term));
            mxk_combine(SUM, how.reduce, how.propagate_nan, bytes_in(sums[i]), bytes_in(term));
        }
    } while (own.has_same_target(own.number + ++count));
    UNROLLED
    for (int i = 0, at = 0; i < LANES; i++, at += SIZE) {
        if (how.reduce == MXK_REDUCE_MEAN)
            mxk_divide(SUM, bytes_in(sums[i]), count + a.keyed.include_self);
        convert<SUM, T>(bytes_in(sums[i]), bytes_in(held) + at);
    }
    own.target<BYTES>() = held;
}

struct mend_arguments {
    walk over;
    void *out;
};

/* A wide put narrows all of `out`, so even a NaN that no update reaches becomes ours. */
template <mxk_dtype T> __global__ void mend_nans(ARGUMENTS(mend_arguments) a) {
    if (thread_number() >= a.over.count) return;
    unit<2> &element = unit_at<2>(a.out, offsets_at(a.over, thread_number()).of[0]);
    unit<2> own = element;
    const float value = mxk_load_float(T, bytes_in(own), 0);
    if (!isnan(value)) return;
    mxk_store_result(T, bytes_in(own), value);
    element = own;
}

template <mxk_dtype T>
mxk_status reduce(const mxk_context *context, const mxk_index_job &job, int bytes,
                  const ordered_arguments &a) {
    constexpr int SIZE = MXK_NUMBER_BYTES(T);
    constexpr bool IS_HALF = T == MXK_F16 || T == MXK_BF16;
    constexpr mxk_dtype WIDE = IS_HALF ? MXK_F32 : T == MXK_F32 || T == MXK_F64 ? T : MXK_I64;
    if constexpr (IS_HALF) {
        const mend_arguments all{walk_over(job.out, 1), job.out->data};
        if (job.widens) MXK_TRY(launch(context, mend_nans<T>, all.over.count, all));
    }
    const auto kernel = job.widens      ? fold<T, WIDE, SIZE>
                        : bytes == SIZE ? fold<T, T, SIZE>
                                        : fold<T, T, WIDEST_UNIT>;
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
    const int size = element_bytes(*job.out), widest = unit_of(job);
    const int bytes = assigns || (widest == WIDEST_UNIT && !job.widens) ? widest : size;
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
        job.reduction.dtype, [&](auto type) { return reduce<type()>(context, job, bytes, a); });
}
