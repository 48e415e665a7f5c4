/* A put that reduces in any order: a thread for each update. */
#include "cuda/indexing.cuh"

namespace {

/* Blocks cannot wait for each other, so a pass of its own resets the targets. */
template <mxk_dtype T> __global__ void store_identities(ARGUMENTS(index_arguments) a) {
    constexpr int BYTES = MXK_NUMBER_BYTES(T);
    if (thread_number() >= a.over.count) return;
    unit<BYTES> identity;
    mxk_store_identity(T, a.reduction.reduce, bytes_in(identity));
    unit_at<BYTES>(a.data[MXK_LINES], target_of(a, offsets_at(a.over, thread_number()))) = identity;
}

/* The loop compares bits, since a NaN would never equal itself. */
template <mxk_dtype T> __global__ void combine_atomically(ARGUMENTS(index_arguments) a) {
    constexpr int BYTES = MXK_NUMBER_BYTES(T);
    if (thread_number() >= a.over.count) return;
    const offsets at = offsets_at(a.over, thread_number());
    unit<BYTES> *element = &unit_at<BYTES>(a.data[MXK_LINES], target_of(a, at));
    unit<BYTES> update = unit_at<BYTES>(a.data[MXK_VALUES], at.of[MXK_VALUES]);
    using number = std::conditional_t<T == MXK_F32, float,
                                      std::conditional_t<T == MXK_F64, double, unit<BYTES>>>;
    if (a.reduction.reduce == MXK_REDUCE_ADD) {
        number term;
        memcpy(&term, &update, BYTES);
        atomicAdd(reinterpret_cast<number *>(element), term);
        return;
    }
    for (unit<BYTES> seen = *element;;) {
        const unit<BYTES> expected = seen;
        unit<BYTES> combined = seen;
        mxk_combine(T, a.reduction.reduce, a.reduction.propagate_nan, bytes_in(combined),
                    bytes_in(update));
        if ((seen = atomicCAS(element, expected, combined)) == expected) return;
    }
}

} // namespace

/* No store of 16 bytes is sure to be whole, and an atomic on fewer than 4 also accesses the
 * element's neighbours. Paddle's extremes have no identity. */
bool has_atomics(const mxk_index_job &job) {
    const mxk_reduction &how = job.reduction;
    const int size = element_bytes(job.views[MXK_LINES]);
    if (how.reduce == MXK_REDUCE_ASSIGN) return size < WIDEST_UNIT;
    return size >= 4 && how.reduce != MXK_REDUCE_MEAN &&
           (how.include_self || how.propagate_nan || how.reduce < MXK_REDUCE_AMIN);
}

mxk_status put_atomically(const mxk_context *context, const mxk_index_job &job) {
    const index_arguments a = arguments_of(job);
    return with<MXK_F32, MXK_F64, MXK_I32, MXK_I64>(job.reduction.dtype, [&](auto type) {
        if (!job.reduction.include_self)
            MXK_TRY(launch(context, store_identities<type()>, a.over.count, a));
        return launch(context, combine_atomically<type()>, a.over.count, a);
    });
}
