/* The backward pass of a put whose updates share their element's gradient, with the CPU's results.
 * As in put_ordered.cu, a stable sort brings an element's updates together, and one thread takes
 * them. */
#include "cuda/indexing.cuh"
#include "cuda/sort.cuh"

namespace {

/* A walk has three views, so there are two of each, which number the updates alike. The first has
 * the lines of a contiguous arr, the indices and the values. The second has these. */
enum { ARR, OUT_GRAD, UPDATES_GRAD };

/* A key is an update's target in a contiguous arr, and its value is the update's number. */
struct shares_arguments {
    index_arguments keyed;
    walk carried, other_keyed, other_carried;
    void *others[MOST_VIEWS], *arr_grad;
    int64_t arr_pitch, out_grad_pitch; /* in bytes */
    int size;
    mxk_gradient_quirks quirks;
    sort_pairs pairs;
};

__global__ void number_updates(ARGUMENTS(shares_arguments) a) {
    const int64_t number = thread_number();
    if (number >= a.keyed.over.count) return;
    a.pairs.keys[number] = uint64_t(target_of(a.keyed, offsets_at(a.keyed.over, number)) / a.size);
    a.pairs.values[number] = number;
}

template <mxk_dtype T> __global__ void share_out(ARGUMENTS(shares_arguments) a) {
    const int64_t first = thread_number() / a.carried.count, updates = a.keyed.over.count;
    if (first >= updates || (first > 0 && a.pairs.keys[first - 1] == a.pairs.keys[first])) return;
    int64_t end = first + 1;
    while (end < updates && a.pairs.keys[end] == a.pairs.keys[first]) end++;

    const int64_t lane = thread_number() - first * a.carried.count;
    const offsets along = offsets_at(a.carried, lane),
                  other_along = offsets_at(a.other_carried, lane);
    const auto other = [&](int view, int64_t sorted) {
        return offsets_at(a.other_keyed, a.pairs.values[sorted]).of[view] + other_along.of[view];
    };
    const mxk_reduction &how = a.keyed.reduction;
    const mxk_reduce reduce = how.reduce == MXK_REDUCE_AMIN ? MXK_REDUCE_AMAX : how.reduce;
    const double sign = how.reduce == MXK_REDUCE_AMIN ? -1 : 1;
    const auto update = [&](int64_t sorted) {
        const offsets at = offsets_at(a.keyed.over, a.pairs.values[sorted]);
        return sign *
               load_real<T>(a.keyed.data[MXK_VALUES], at.of[MXK_VALUES] + along.of[MXK_VALUES]);
    };
    const int64_t index = index_of(a.keyed, offsets_at(a.keyed.over, a.pairs.values[first]));
    const double self = sign * load_real<T>(a.others[ARR], other(ARR, first) + index * a.arr_pitch);
    const double gradient =
        load_real<T>(a.others[OUT_GRAD], other(OUT_GRAD, first) + index * a.out_grad_pitch);

    const bool assigns = reduce == MXK_REDUCE_ASSIGN;
    double value = 0;
    int64_t count;
    mxk_start_tally(reduce, how.include_self, self, &value, &count);
    for (int64_t i = first; !assigns && i < end; i++)
        mxk_tally(reduce, how.propagate_nan, update(i), &value, &count);
    const auto share_of = [&](double term) {
        return mxk_share_of(reduce, a.quirks, how.include_self, gradient, term, self, value, count);
    };
    for (int64_t i = first; a.others[UPDATES_GRAD] && i < end; i++)
        store_real<T>(a.others[UPDATES_GRAD], other(UPDATES_GRAD, i),
                      assigns ? (i + 1 == end ? gradient : 0) : share_of(update(i)));
    store_real<T>(a.arr_grad, int64_t(a.pairs.keys[first]) * a.size + along.of[MXK_LINES],
                  assigns || !how.include_self ? 0 : share_of(self));
}

/* The forward job, with the lines of a contiguous arr. */
mxk_index_job keyed_job(const mxk_index_grad_job &job) {
    const mxk_tensor &arr = *job.arr,
                     dense = mxk_contiguous(nullptr, arr.dtype, arr.rank, arr.shape);
    mxk_index_job forward = job.forward;
    mxk_shape_lines(&dense, &forward);
    return forward;
}

int key_bits(const mxk_index_grad_job &job) {
    return 64 - __builtin_clzll(uint64_t(mxk_numel(job.arr)));
}

} // namespace

mxk_status measure_shares(const mxk_index_grad_job &job, int64_t *bytes) {
    const mxk_index_job forward = keyed_job(job);
    return measure_sort(arguments_of(forward, ~carried_dimensions(forward)).over.count,
                        key_bits(job), bytes);
}

mxk_status share_gradients(const mxk_context *context, const mxk_index_grad_job &job,
                           const mxk_tensor *updates_grad, uint8_t *scratch, int64_t room) {
    const mxk_index_job forward = keyed_job(job);
    const unsigned carried = carried_dimensions(forward);
    mxk_index_job of_arr = forward, of_out_grad = forward;
    mxk_shape_lines(job.arr, &of_arr);
    mxk_shape_lines(job.out_grad, &of_out_grad);
    const mxk_tensor others[MOST_VIEWS] = {of_arr.views[MXK_LINES], of_out_grad.views[MXK_LINES],
                                           updates_grad ? *updates_grad : forward.views[MXK_LINES]};
    const index_arguments keyed = arguments_of(forward, ~carried);
    const int size = element_bytes(*job.arr);
    shares_arguments a{keyed,
                       arguments_of(forward, carried).over,
                       walk_over(others, MOST_VIEWS, ~carried),
                       walk_over(others, MOST_VIEWS, carried),
                       {others[ARR].data, others[OUT_GRAD].data, others[UPDATES_GRAD].data},
                       job.arr_grad ? job.arr_grad->data : nullptr,
                       of_arr.pitch * size,
                       of_out_grad.pitch * size,
                       size,
                       job.quirks,
                       unsorted_pairs(scratch, keyed.over.count)};
    MXK_TRY(launch(context, number_updates, keyed.over.count, a));
    MXK_TRY(sort(context, scratch, room, keyed.over.count, key_bits(job), &a.pairs));
    return with_real(job.arr->dtype, [&](auto type) {
        return launch(context, share_out<type()>, keyed.over.count * a.carried.count, a);
    });
}
