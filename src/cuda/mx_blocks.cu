#include "cuda/mx_blocks.cuh"

static float host_global(const mxk_mx_job &job) {
    return mxk_load_float(MXK_F32, static_cast<const uint8_t *>(job.global_scale), 0);
}

mxk_status check_globals(const mxk_mx_job &job) {
    const mxk_tensor given = mxk_vector(job.global_scale, MXK_F32, 1);
    const mxk_tensor used = mxk_vector(job.global_scale_out, MXK_F32, 1);
    if (job.global_on_host) MXK_TRY(mxk_check_global_scale(host_global(job)));
    return require_aligned({job.global_on_host ? nullptr : &given, &used});
}

static e8m0_formula formula_of(const mxk_mx_codec &codec) {
    if (codec.formula == MXK_FORMULA_RATIO) return {codec.low, codec.ratio, MXK_F32_FRACTION};
    return {0, 1, codec.carry - (uint32_t(codec.element.emax) << 23)};
}

mx_blocks blocks_of(const mxk_mx_job &job, const mxk_tensor *codes) {
    mx_blocks mx{
        job.codec,
        formula_of(job.codec),
        job.grid,
        static_cast<uint8_t *>(codes->data),
        static_cast<uint8_t *>(job.scales ? job.scales->data : nullptr),
        static_cast<const float *>(job.global_scale ? job.global_scale : job.global_scale_out),
        codes->shape[job.axis],
        job.grid.inner == 1 && job.grid.layout != MXK_SCALE_LAYOUT_SWIZZLED &&
            job.grid.padded_blocks * job.codec.block_size == codes->shape[job.axis]};
    if (!job.global_on_host) return mx;
    mx.global = nullptr;
    mx.codec.global = host_global(job);
    mx.codec.inverse_global = 1 / mx.codec.global;
    return mx;
}

namespace {

struct hand_on_arguments {
    mx_blocks mx;
    float *used;
};

__global__ void copy_global_scale(ARGUMENTS(hand_on_arguments) a) {
    *a.used = a.mx.global ? *a.mx.global : a.mx.codec.global;
}

} // namespace

mxk_status hand_on_global_scale(const mxk_context *context, const mxk_mx_job &job) {
    MXK_TRY(check_globals(job));
    if (!job.global_scale || !job.global_scale_out) return MXK_OK;
    const hand_on_arguments a{blocks_of(job, job.target),
                              static_cast<float *>(job.global_scale_out)};
    return launch(context, copy_global_scale, 1, a, 1);
}

mxk_status zero_scale_padding(const mxk_context *context, const mxk_mx_job &job) {
    const mxk_scale_grid &grid = job.grid;
    const bool has_padding =
        job.scales && mxk_numel(job.scales) > grid.outer * grid.blocks * grid.inner;
    return has_padding ? zero(context, *job.scales) : MXK_OK;
}

mxk_status begin_quantising(const mxk_context *context, const mxk_mx_job &job) {
    MXK_TRY(hand_on_global_scale(context, job));
    return zero_scale_padding(context, job);
}

format format_of(const mxk_mx_codec &codec) {
    if (mxk_scales_are_e4m3(&codec)) return format::nvfp4;
    if (codec.block_size != 32) return format::other;
    return codec.element.dtype == MXK_E4M3   ? format::mxfp8
           : codec.element.dtype == MXK_E2M1 ? format::mxfp4
                                             : format::other;
}

bool encodes_packs(const mx_blocks &mx, int count) {
    const mxk_mx_codec &codec = mx.codec;
    return !codec.steps_up && !mxk_peak_skips_nan(&codec) && !mxk_divides(&codec) &&
           codec.rounding == MXK_ROUNDING_RINT &&
           is_aligned(mx.codes, count * PACK >> (codec.element.bits == 4));
}

bool quantizes_packs(const mx_blocks &mx, int count, int lanes) {
    const int block = mx.codec.block_size;
    return encodes_packs(mx, count) && mx.grid.inner == 1 && mx.length % block == 0 &&
           (block & (block - 1)) == 0 && block <= count * PACK * lanes;
}
