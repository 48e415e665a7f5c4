#include "ops/mx_call.h"

#include <inttypes.h>

#include "core/check.h"
#include "core/status.h"
#include "core/tensor.h"
#include "ops/mx_params.h"

static mxk_scale_grid scale_grid(const mxk_mx_params *params, const mxk_tensor *source, int axis) {
    static const int block_multiple[] = {[MXK_SCALES_PLAIN] = 1,
                                         [MXK_SCALES_PAIRED] = 2,
                                         [MXK_SCALES_SWIZZLED] = MXK_SWIZZLE_BLOCKS};
    mxk_scale_grid grid = {.layout = params->scale_layout, .outer = 1, .inner = 1};
    for (int d = 0; d < axis; d++) grid.outer *= source->shape[d];
    for (int d = axis + 1; d < source->rank; d++) grid.inner *= source->shape[d];
    grid.blocks = mxk_div_up(source->shape[axis], params->block_size);
    grid.padded_blocks = mxk_round_up(grid.blocks, block_multiple[grid.layout]);
    return grid;
}

static mxk_status infer_scales(const char *name, const mxk_tensor *source, mxk_mx_call *call) {
    const mxk_scale_grid *grid = &call->job.grid;
    int rank = source->rank;
    int64_t shape[MXK_MAX_RANK];
    memcpy(shape, source->shape, sizeof shape);
    switch (grid->layout) {
    case MXK_SCALES_PLAIN: shape[call->job.axis] = grid->blocks; break;
    case MXK_SCALES_PAIRED:
        if (rank == MXK_MAX_RANK)
            return MXK_FAIL(MXK_ERROR_SHAPE,
                            "%s has rank %d; paired scales add a dimension, so the most is %d",
                            name, rank, rank - 1);
        shape[call->job.axis] = grid->padded_blocks / 2;
        shape[rank++] = 2;
        break;
    case MXK_SCALES_SWIZZLED:
        rank = 1;
        shape[0] = mxk_round_up(grid->outer * grid->inner, MXK_SWIZZLE_LINES) * grid->padded_blocks;
        break;
    }
    mxk_init_contiguous(&call->scales, source->device, mxk_mx_scale_dtype(&call->params), rank,
                        shape);
    return mxk_check_view("scales", &call->scales);
}

mxk_status mxk_mx_infer(mxk_mx_call *call, const char *name, const mxk_tensor *source,
                        mxk_dtype target_dtype) {
    MXK_TRY(mxk_check_axis("axis", name, source, call->params.axis, &call->job.axis));
    const int64_t last = source->shape[source->rank - 1];
    if (mxk_dtype_bits(call->params.element) == 4 && last % 2)
        return MXK_FAIL(MXK_ERROR_SHAPE,
                        "%s has a last dimension of %" PRId64
                        "; FP4 packs pairs, so it must be even",
                        name, last);
    mxk_init_contiguous(&call->target, source->device, target_dtype, source->rank, source->shape);
    call->job.grid = scale_grid(&call->params, source, call->job.axis);
    return infer_scales(name, source, call);
}

static mxk_status check_global_scale(const char *name, const mxk_tensor *tensor) {
    if (!tensor) return MXK_OK;
    MXK_TRY(mxk_check_view(name, tensor));
    if (tensor->dtype != MXK_F32)
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s has dtype %s; it must be f32", name,
                        mxk_dtype_name(tensor->dtype));
    if (mxk_numel(tensor) != 1)
        return MXK_FAIL(MXK_ERROR_SHAPE, "%s has shape %s; it must have one element", name,
                        mxk_format_shape(tensor).text);
    return MXK_OK;
}

mxk_status mxk_mx_bind(mxk_mx_call *call, const mxk_tensor *source, const mxk_tensor *target,
                       const mxk_tensor *scales) {
    const mxk_tensor *global = call->params.global_scale,
                     *global_out = call->params.global_scale_out;
    MXK_TRY(check_global_scale("global_scale", global));
    MXK_TRY(check_global_scale("global_scale_out", global_out));

    mxk_mx_job *job = &call->job;
    const mxk_tensor *values = target->dtype == call->params.element ? source : target;
    mxk_mx_resolve_codec(&call->params, values, job->axis, &job->codec);
    job->source = source;
    job->target = target;
    job->scales = scales;
    job->global_scale = global ? global->data : NULL;
    job->global_scale_out = global_out ? global_out->data : NULL;
    return MXK_OK;
}
