/* The driver of puts and takes. It waits for the check of the indices, so that a bad one is an
 * error with nothing written, as on the CPU. */
#include "cuda/indexing.cuh"

#include <algorithm>

#include "cuda/drivers.cuh"

index_arguments arguments_of(const mxk_index_job &job, unsigned chosen) {
    const mxk_tensor *views = job.views;
    return {walk_over(views, MXK_INDEX_VIEWS, chosen),
            {views[MXK_LINES].data, views[MXK_INDICES].data, views[MXK_VALUES].data},
            element_bytes(views[MXK_INDICES]),
            job.length,
            job.pitch * element_bytes(views[MXK_LINES]),
            job.reduction};
}

int unit_of(const mxk_index_job &job) {
    const int size = element_bytes(job.views[MXK_LINES]), last = innermost(*job.views);
    if (last < 0 || job.views[MXK_INDICES].strides[last] != 0) return size;
    const int64_t pitch = job.length > 1 ? job.pitch * size | WIDEST_UNIT : WIDEST_UNIT;
    return std::min({widest_unit(job.views[MXK_LINES]), widest_unit(job.views[MXK_VALUES]),
                     int(pitch & -pitch)});
}

unsigned carried_dimensions(const mxk_index_job &job) {
    unsigned carried = 0;
    for (int d = 0; d < job.views->rank; d++)
        if (job.views[MXK_INDICES].strides[d] == 0 && job.views[MXK_LINES].strides[d] != 0)
            carried |= 1U << d;
    return carried;
}

mxk_index_job in_units(const mxk_index_job &job, int bytes) {
    mxk_index_job grouped = job;
    group_elements(grouped.views, MXK_INDEX_VIEWS, bytes / element_bytes(job.views[MXK_LINES]));
    return grouped;
}

namespace {

struct check_arguments {
    walk over;
    void *indices;
    int bytes;
    int64_t least, length;
    unsigned long long *first_bad;
};

__global__ void find_bad_index(ARGUMENTS(check_arguments) a) {
    const int64_t number = thread_number();
    if (number >= a.over.count) return;
    const int64_t index = load_index(a.indices, a.bytes, offsets_at(a.over, number).of[0]);
    if (index < a.least || index >= a.length)
        atomicMin(a.first_bad, static_cast<unsigned long long>(number));
}

/* A take, or an assignment in any order. */
template <int BYTES, bool PUTS> __global__ void move_units(ARGUMENTS(index_arguments) a) {
    if (thread_number() >= a.over.count) return;
    const offsets at = offsets_at(a.over, thread_number());
    unit<BYTES> &element = unit_at<BYTES>(a.data[MXK_LINES], target_of(a, at));
    unit<BYTES> &value = unit_at<BYTES>(a.data[MXK_VALUES], at.of[MXK_VALUES]);
    (PUTS ? element : value) = PUTS ? value : element;
}

mxk_status move(const mxk_context *context, const mxk_index_job &job) {
    const int size = unit_of(job);
    const index_arguments a = arguments_of(in_units(job, size));
    return with_unit(size, [&](auto bytes) {
        return launch(context, job.puts ? move_units<bytes(), true> : move_units<bytes(), false>,
                      a.over.count, a);
    });
}

/* The order may always be kept, so it is wherever the GPU has no quicker way. */
bool keeps_order(const mxk_index_job &job) {
    return job.puts && (job.ordered || !has_atomics(job));
}

mxk_status start_out(const mxk_context *context, const mxk_index_job &job) {
    return job.puts && job.arr ? run_copy(context, {job.arr, job.out}) : MXK_OK;
}

mxk_status run_with(const mxk_context *context, mxk_index_job job, uint8_t *scratch,
                    int64_t bytes) {
    MXK_TRY(require_aligned({&job.views[MXK_LINES], &job.views[MXK_INDICES]}));
    MXK_TRY(bring_values(context, job, scratch));
    MXK_TRY(check_indices(context, job, scratch));
    MXK_TRY(start_out(context, job));
    return run_step(context, job, scratch + INDEX_HEADER, bytes - INDEX_HEADER);
}

} // namespace

mxk_status check_indices(const mxk_context *context, const mxk_index_job &job, uint8_t *header) {
    const mxk_tensor distinct = mxk_without_repeats(&job.views[MXK_INDICES]);
    const check_arguments a{
        walk_over(&distinct, 1),     distinct.data, element_bytes(distinct),
        job.wraps ? -job.length : 0, job.length,    reinterpret_cast<unsigned long long *>(header)};
    int64_t first_bad;
    CUDA_TRY(cudaMemsetAsync, a.first_bad, 0xFF, sizeof first_bad, stream_of(context));
    MXK_TRY(launch(context, find_bad_index, a.over.count, a));
    MXK_TRY(fetch(context, &first_bad, a.first_bad, sizeof first_bad));
    if (first_bad < 0) return MXK_OK;

    uint8_t index[sizeof(int64_t)];
    const int64_t offset = mxk_dims_offset(a.over.dims, first_bad);
    MXK_TRY(fetch(context, index, static_cast<uint8_t *>(a.indices) + offset, a.bytes));
    return mxk_refuse_index(&distinct, first_bad, mxk_load_integer(distinct.dtype, index), job.axis,
                            a.least, job.length);
}

mxk_status bring_values(const mxk_context *context, mxk_index_job &job, uint8_t *header) {
    mxk_tensor &values = job.views[MXK_VALUES];
    if (values.device.type != MXK_DEVICE_CPU) return require_aligned({&values});
    CUDA_TRY(cudaMemcpyAsync, header + VALUE_AT, values.data, size_t(element_bytes(values)),
             cudaMemcpyHostToDevice, stream_of(context));
    values.data = header + VALUE_AT;
    return MXK_OK;
}

mxk_status measure_step(const mxk_index_job &job, int64_t *bytes) {
    *bytes = 0;
    return keeps_order(job) ? measure_ordered_put(job, bytes) : MXK_OK;
}

mxk_status run_step(const mxk_context *context, const mxk_index_job &job, uint8_t *scratch,
                    int64_t room) {
    if (keeps_order(job)) return put_in_order(context, job, scratch, room);
    return job.reduction.reduce == MXK_REDUCE_ASSIGN ? move(context, job)
                                                     : put_atomically(context, job);
}

mxk_status measure_index(const mxk_index_job &job, int64_t *bytes) {
    *bytes = 0;
    if (mxk_numel(job.views) == 0) return MXK_OK;
    MXK_TRY(measure_step(job, bytes));
    *bytes += INDEX_HEADER;
    return MXK_OK;
}

mxk_status run_index(const mxk_context *context, const mxk_index_job &job) {
    if (mxk_numel(job.views) == 0) return start_out(context, job);
    int64_t bytes;
    MXK_TRY(refuse_capture(context, "indices"));
    MXK_TRY(measure_index(job, &bytes));
    return with_scratch(context, bytes,
                        [&](uint8_t *scratch) { return run_with(context, job, scratch, bytes); });
}
