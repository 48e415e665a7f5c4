/* NVFP4's global scale, from the largest finite magnitude. Its own memory holds that peak until
 * then, so nothing is allocated. */
#include "cuda/mx_quantize.cuh"

namespace {

struct peak_arguments {
    view x; /* as one line */
    int64_t count;
    int32_t *peak;
    bool divides, searches;
};

struct turned_arguments {
    quantize_arguments source;
    int32_t *peak;
};

DEVICE int32_t raise_finite_peak(int32_t peak, const floats &values) {
    EACH_ELEMENT (i) peak = ::raise_finite_peak(peak, values.at[i]);
    return peak;
}

/* Atomics on one address take turns, and few warps raise it. A stale reading is only lower. */
DEVICE void publish(int32_t *shared, int32_t peak) {
    peak = across_lanes(~0U, WARP, peak, higher);
    if (threadIdx.x % WARP == 0 && peak > *shared) atomicMax(shared, peak);
}

constexpr int PEAK_PACKS = 8;

template <mxk_dtype T, bool PLAIN> __global__ void find_peak(ARGUMENTS(peak_arguments) a) {
    pack<T> packs[PEAK_PACKS] = {};
    UNROLLED
    for (int i = 0; i < PEAK_PACKS; i++) {
        const int64_t at = item_number(PEAK_PACKS, i) * PACK;
        if (at < a.count) packs[i] = load<T, PLAIN>(a.x, {0, at, int(mxk_min(PACK, a.count - at))});
    }
    int32_t peak = 0;
    UNROLLED
    for (const pack<T> &own : packs) peak = raise_finite_peak(peak, widen(own));
    publish(a.peak, peak);
}

template <mxk_dtype T> __global__ void find_turned_peak(ARGUMENTS(turned_arguments) a) {
    const mx_blocks &mx = a.source.mx;
    const int64_t band = thread_number() / mx.grid.inner, runs = mx.length / RUN,
                  outer = band / runs;
    int32_t peak = 0;
    if (outer < mx.grid.outer) {
        const run values = load_run<T>(a.source, outer, (band - outer * runs) * RUN,
                                       thread_number() - band * mx.grid.inner);
        peak = raise_finite_peak(raise_finite_peak(0, values.halves[0]), values.halves[1]);
    }
    publish(a.peak, peak);
}

__global__ void peak_to_global_scale(ARGUMENTS(peak_arguments) a) {
    const float peak = mxk_f32_from_bits(uint32_t(*a.peak));
    *a.peak = int32_t(mxk_f32_bits(mxk_global_scale_for(peak, a.divides, a.searches)));
}

} // namespace

mxk_status find_global_scale(const mxk_context *context, const mxk_mx_job &job) {
    if (job.global_scale || !job.global_scale_out) return MXK_OK;
    const int64_t count = mxk_numel(job.source);
    const peak_arguments a{view_of(count ? job.source : nullptr, 0), count,
                           static_cast<int32_t *>(job.global_scale_out), mxk_divides(&job.codec),
                           job.codec.steps_up > 0};
    CUDA_TRY(cudaMemsetAsync, a.peak, 0, sizeof *a.peak, stream_of(context));
    MXK_TRY(with_float(job.source->dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        if (job.hadamard && count)
            return launch(context, find_turned_peak<T>, count / RUN,
                          turned_arguments{arguments_of(job), a.peak});
        return launch(context, a.x.has_packs ? find_peak<T, true> : find_peak<T, false>,
                      threads_for(mxk_div_up(count, PACK), PEAK_PACKS), a);
    }));
    return launch(context, peak_to_global_scale, 1, a, 1);
}
