/* The backward pass of a broadcast: a sum in f64 for each element of the target. A few threads of
 * one block take its terms in turn. Their number follows from the shapes alone, and so does the
 * order. */
#include "cuda/drivers.cuh"
#include "cuda/views.cuh"
#include "cuda/walk.cuh"

extern "C" {
#include "core/broadcast.h"
}

namespace {

constexpr int BLOCK = 1024;
constexpr int LEAST_TERMS = 8; /* a sum gets more threads only while each has more than this */

struct sum_arguments {
    mxk_dims sums, terms; /* with strides in bytes */
    int64_t sum_count, term_count;
    void *source, *target;
    int parts;    /* the threads of a sum, a power of two */
    int distance; /* between them. Neighbouring threads go along the source's last dimension */
};

template <mxk_dtype T>
__global__ void __launch_bounds__(BLOCK) add_terms(ARGUMENTS(sum_arguments) a) {
    __shared__ double totals[BLOCK];
    const int own = int(threadIdx.x), part = own / a.distance % a.parts;
    const int64_t number = int64_t(blockIdx.x) * (BLOCK / a.parts) +
                           (a.distance == 1 ? own / a.parts : own % a.distance);
    const int64_t terms = number < a.sum_count ? a.term_count : 0,
                  start = offset_in(a.sums, number);
    double total = 0;
    if (a.terms.rank == 1) {
#pragma unroll 8
        for (int64_t at = part; at < terms; at += a.parts)
            total += load_real<T>(a.source, start + at * a.terms.stride[0]);
    } else {
        ROLLED
        for (int64_t at = part; at < terms; at += a.parts)
            total += load_real<T>(a.source, start + offset_in(a.terms, at));
    }
    for (int half = a.parts / 2; half > 0; half /= 2) {
        if (part >= half && part < 2 * half) totals[own] = total;
        __syncthreads();
        if (part < half) total += totals[own + half * a.distance];
    }
    if (part == 0 && number < a.sum_count)
        store_real<T>(a.target, number * MXK_NUMBER_BYTES(T), total);
}

unsigned summed_dimensions(const mxk_sum_job &job) {
    unsigned summed = 0;
    for (int d = 0; d < job.source->rank; d++)
        if (job.source->shape[d] != mxk_size_from_end(job.target, d - job.source->rank))
            summed |= 1U << d;
    return summed;
}

} // namespace

mxk_status run_sum(const mxk_context *context, const mxk_sum_job &job) {
    enum { LEAST_ACROSS = 16 }; /* sums in a block, if they lie side by side */
    MXK_TRY(require_aligned({job.source, job.target}));
    if (mxk_numel(job.source) == 0) return zero(context, *job.target);
    const unsigned summed = summed_dimensions(job);
    const walk sums = walk_over(job.source, 1, ~summed), terms = walk_over(job.source, 1, summed);
    const int last = innermost(*job.source);
    const bool runs_along = last >= 0 && summed >> last & 1;
    int parts = 1;
    while (parts < BLOCK / (runs_along ? 1 : LEAST_ACROSS) &&
           int64_t(parts) * LEAST_TERMS < terms.count)
        parts *= 2;
    const sum_arguments a{
        *sums.dims,       *terms.dims,      sums.count, terms.count,
        job.source->data, job.target->data, parts,      runs_along ? 1 : BLOCK / parts};
    return with_real(job.target->dtype, [&](auto type) {
        return launch(context, add_terms<type()>, sums.count * parts, a, BLOCK);
    });
}
