/* The driver of the quantisers for two axes and for groups. Each group is a matrix of its own. The
 * call waits for their ends, so that a bad one is an error with nothing written, as on the CPU. */
#include <cstdlib>
#include <memory>

#include "cuda/drivers.cuh"
#include "cuda/mx_quantize.cuh"

namespace {

/* The job's global scale is settled, and its scales' padding is zeros. */
mxk_status quantize_both(const mxk_context *context, const mxk_dual_job &job) {
    if (job.along.target && job.down.target && suits_dual_kernel(job))
        return launch_dual(context, job);
    for (const mxk_mx_job *each : {&job.along, &job.down})
        if (each->target) MXK_TRY(launch_quantiser(context, *each));
    return MXK_OK;
}

/* Finds or checks it once, and gives it to both. */
mxk_status settle_global_scale(const mxk_context *context, mxk_dual_job &job) {
    const mxk_mx_job first = *mxk_first_of(&job);
    MXK_TRY(require_aligned({first.source}));
    MXK_TRY(hand_on_global_scale(context, first));
    MXK_TRY(find_global_scale(context, first));
    for (mxk_mx_job *each : {&job.along, &job.down}) {
        each->global_scale = first.global_scale ? first.global_scale : first.global_scale_out;
        each->global_on_host = first.global_on_host;
        each->global_scale_out = nullptr;
    }
    return MXK_OK;
}

mxk_tensor rows_of(const mxk_tensor &matrix, int64_t top, int64_t bottom) {
    mxk_tensor part = matrix;
    part.data =
        static_cast<uint8_t *>(part.data) + top * part.strides[0] * mxk_dtype_bits(part.dtype) / 8;
    part.shape[0] = bottom - top;
    return part;
}

mxk_status quantize_group(const mxk_context *context, mxk_dual_job job, const mxk_group &group) {
    const mxk_tensor source = rows_of(*mxk_first_of(&job)->source, group.top, group.bottom);
    mxk_tensor targets[2], scales[2];
    for (mxk_mx_job *each : {&job.along, &job.down}) {
        if (!each->target) continue;
        const bool is_down = each == &job.down;
        mxk_scale_grid &grid = each->grid;
        targets[is_down] = rows_of(*each->target, group.top, group.bottom);
        scales[is_down] = *each->scales;
        scales[is_down].data =
            static_cast<uint8_t *>(each->scales->data) +
            (is_down ? group.first_block * grid.inner : group.top * grid.padded_blocks);
        if (is_down) grid.blocks = mxk_div_up(source.shape[0], each->codec.block_size);
        if (!is_down) grid.outer = source.shape[0];
        each->source = &source, each->target = &targets[is_down], each->scales = &scales[is_down];
    }
    return quantize_both(context, job);
}

/* All that no group writes. Only the first `covered` rows are in groups. */
mxk_status zero_gaps(const mxk_context *context, const mxk_dual_job &job, int64_t covered) {
    const mxk_mx_job &first = *mxk_first_of(&job);
    const int64_t rows = first.source->shape[0];
    if (job.down.target) MXK_TRY(zero(context, *job.down.scales));
    if (job.along.target)
        MXK_TRY(zero(context, rows_of(*job.along.scales, 0, job.zeroes_rest ? rows : covered)));
    return job.zeroes_rest ? zero(context, rows_of(*first.target, covered, rows)) : MXK_OK;
}

mxk_status quantize_groups(const mxk_context *context, mxk_dual_job job) {
    const mxk_tensor &source = *mxk_first_of(&job)->source;
    const int64_t height = source.shape[0], count = job.groups->shape[0];
    int64_t covered;
    MXK_TRY(mxk_check_groups(&job, height, &covered));
    MXK_TRY(settle_global_scale(context, job));
    MXK_TRY(zero_gaps(context, job, covered));
    mxk_group group{};
    for (int64_t number = 0; number < count && source.shape[1]; number++) {
        mxk_enter_group(&job, height, number, &group);
        if (group.bottom > group.top) MXK_TRY(quantize_group(context, job, group));
    }
    return MXK_OK;
}

mxk_status fetch_and_quantize_groups(const mxk_context *context, mxk_dual_job job) {
    mxk_tensor groups = *job.groups;
    const int64_t size = mxk_number_bytes(groups.dtype),
                  far = (groups.shape[0] - 1) * groups.strides[0] * size;
    const int64_t lowest = mxk_min(far, 0), bytes = std::abs(far) + size;
    const std::unique_ptr<uint8_t[]> copy(new (std::nothrow) uint8_t[size_t(bytes)]);
    if (!copy) return MXK_FAIL(MXK_ERROR_MEMORY, "there is no memory for a copy of the groups");
    MXK_TRY(refuse_capture(context, "groups"));
    MXK_TRY(fetch(context, copy.get(), static_cast<uint8_t *>(groups.data) + lowest, bytes));
    groups.data = copy.get() - lowest;
    job.groups = &groups;
    return quantize_groups(context, job);
}

mxk_status quantize_whole(const mxk_context *context, mxk_dual_job job) {
    MXK_TRY(settle_global_scale(context, job));
    for (const mxk_mx_job *each : {&job.along, &job.down})
        if (each->target) MXK_TRY(zero_scale_padding(context, *each));
    return mxk_numel(mxk_first_of(&job)->source) ? quantize_both(context, job) : MXK_OK;
}

} // namespace

mxk_status run_mx_dual(const mxk_context *context, const mxk_dual_job &job) {
    return (job.groups ? fetch_and_quantize_groups : quantize_whole)(context, job);
}
