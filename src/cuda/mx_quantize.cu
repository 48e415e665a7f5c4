/* MX quantisation. Two kernels move whole packs, for blocks along the last axis and down any other.
 * A third takes whatever they cannot, an element at a time. */
#include "cuda/drivers.cuh"
#include "cuda/mx_blocks.cuh"
#include "cuda/views.cuh"

namespace {

/* x is split at the axis, so a line of it is a step of `outer`. */
struct quantize_arguments {
    mx_blocks mx;
    view x;
};

/* The usual formats get kernels in which most of the codec is constant. */
enum class format { mxfp8, mxfp4, nvfp4, other };

format format_of(const mxk_mx_codec &codec) {
    if (mxk_scales_are_e4m3(&codec)) return format::nvfp4;
    if (codec.block_size != 32) return format::other;
    return codec.element.dtype == MXK_E4M3   ? format::mxfp8
           : codec.element.dtype == MXK_E2M1 ? format::mxfp4
                                             : format::other;
}

template <format F> DEVICE mxk_mx_codec codec_for(const mx_blocks &mx) {
    mxk_mx_codec codec = F == format::nvfp4 ? codec_of(mx) : mx.codec;
    const bool carries = codec.formula == MXK_FORMULA_CARRY;
    codec.formula = F == format::nvfp4 ? MXK_FORMULA_NVFP4
                    : carries          ? MXK_FORMULA_CARRY
                                       : MXK_FORMULA_RATIO;
    if (F == format::other) return codec;
    codec.block_size = F == format::nvfp4 ? 16 : 32;
    codec.element = F == format::mxfp8 ? mxk_element MXK_E4M3_ROW : mxk_element MXK_E2M1_ROW;
    return codec;
}

/* A thread takes runs of two packs, which halves its work on scales and addresses. */
constexpr int RUN_PACKS = 2, RUN = RUN_PACKS * PACK, RUNS = 2;

template <mxk_dtype T, format F> __global__ void quantize_along(ARGUMENTS(quantize_arguments) a) {
    const int64_t length = a.mx.length, runs = a.mx.grid.outer * length / RUN;
    place places[RUNS];
    pack<T> values[RUNS][RUN_PACKS] = {};
    UNROLLED
    for (int i = 0; i < RUNS; i++) {
        const int64_t element = item_number(RUNS, i) * RUN;
        const int64_t line = element < length ? 0 : element / length;
        places[i] = {line, element - line * length, PACK};
        if (item_number(RUNS, i) >= runs) continue;
        UNROLLED
        for (int j = 0, at = 0; j < RUN_PACKS; j++, at += PACK)
            values[i][j] = load<T, true>(a.x, {line, places[i].column + at, PACK});
    }
    const mxk_mx_codec codec = codec_for<F>(a.mx);
    UNROLLED
    for (int i = 0; i < RUNS; i++) {
        const int64_t left = runs - item_number(RUNS, i);
        if (left > 0)
            quantize_packs(a.mx, codec, group_mask(WARP, left), places[i].line, places[i].column,
                           values[i]);
    }
}

/* A warp is 8 packs across, which is a cache line, and 4 lanes take turns down each block. */
constexpr int ACROSS = 8, DOWN = WARP / ACROSS;

template <mxk_dtype T> __global__ void quantize_down(ARGUMENTS(quantize_arguments) a) {
    const mxk_scale_grid &grid = a.mx.grid;
    const mxk_mx_codec codec = codec_of(a.mx);
    const int64_t first = (thread_number() / WARP * ACROSS + threadIdx.x % ACROSS) * PACK;
    const int64_t band = first / grid.inner, inner = first % grid.inner;
    const int64_t outer = band / grid.blocks, block = band % grid.blocks;
    const int turn = int(threadIdx.x % WARP / ACROSS);
    const bool is_inside = outer < grid.outer;
    const int64_t begin = block * codec.block_size + turn;
    const int64_t end = is_inside ? mxk_min((block + 1) * codec.block_size, a.mx.length) : 0;
    const auto values_at = [&](int64_t at) {
        return widen(load<T, true>(a.x, {outer, at * grid.inner + inner, PACK}));
    };

    int32_t peaks[PACK] = {};
    for (int64_t at = begin; at < end; at += DOWN) {
        const floats values = values_at(at);
        EACH_ELEMENT (i) peaks[i] = higher(peaks[i], peak_of(values.at[i]));
    }
    floats multipliers;
    EACH_ELEMENT (i) {
        UNROLLED
        for (int distance = ACROSS; distance < WARP; distance *= 2)
            peaks[i] = higher(peaks[i], __shfl_xor_sync(~0U, peaks[i], distance));
        const uint8_t scale = mxk_choose_scale(&codec, peaks[i], &multipliers.at[i]);
        if (is_inside && turn == i % DOWN)
            a.mx.scales[mxk_scale_offset(&grid, outer, block, inner + i)] = scale;
    }
    for (int64_t at = begin; at < end; at += DOWN) /* from the cache */
        store_codes<1>(a.mx, codec.element.bits, (outer * a.mx.length + at) * grid.inner + inner,
                       {encode_pack(codec.element, values_at(at), multipliers)});
}

/* Down an axis, two columns of FP4 share their bytes, and so their thread. */
__host__ __device__ int columns_per_thread(const mx_blocks &mx) {
    return mx.grid.inner > 1 && mx.codec.element.bits == 4 ? 2 : 1;
}

template <mxk_dtype T> __global__ void quantize_any(ARGUMENTS(quantize_arguments) a) {
    const mxk_scale_grid &grid = a.mx.grid;
    const mxk_mx_codec codec = codec_of(a.mx);
    const int columns = columns_per_thread(a.mx);
    const int64_t first = thread_number() * columns;
    const int64_t band = first / grid.inner, inner = first % grid.inner;
    const int64_t outer = band / grid.blocks, block = band % grid.blocks;
    if (outer >= grid.outer) return;
    const auto column = [&](int64_t own) {
        return [&, own](int64_t at) {
            return widen<T>(element_at<T>(a.x, outer, at * grid.inner + own));
        };
    };
    if (grid.inner == 1) return quantize_block(a.mx, codec, outer, block, column(0));

    const int64_t end = mxk_min((block + 1) * codec.block_size, a.mx.length);
    ROLLED
    for (int i = 0; i < columns; i++) {
        const auto value = column(inner + i);
        const float multiplier = scale_block(a.mx, codec, outer, block, inner + i, value);
        for (int64_t at = block * codec.block_size; at < end; at++) {
            const uint8_t code = mxk_quantize_element(&codec, value(at), multiplier);
            uint8_t &byte =
                a.mx.codes[((outer * a.mx.length + at) * grid.inner + inner) >> (columns - 1)];
            byte = i ? uint8_t(byte | code << 4) : code;
        }
    }
}

/* The global scale's own memory holds the peak until then, so nothing is allocated. */
struct peak_arguments {
    view x; /* as one line */
    int64_t count;
    int32_t *peak;
    bool divides, searches;
};

constexpr int PEAK_PACKS = 16;

template <mxk_dtype T> __global__ void find_peak(ARGUMENTS(peak_arguments) a) {
    int32_t peak = 0;
    for (int i = 0; i < PEAK_PACKS; i++) {
        const int64_t at = item_number(PEAK_PACKS, i) * PACK;
        if (at >= a.count) break;
        const floats values = widen(load<T, false>(a.x, {0, at, int(mxk_min(PACK, a.count - at))}));
        EACH_ELEMENT (j) peak = raise_finite_peak(peak, values.at[j]);
    }
    peak = across_lanes(~0U, WARP, peak, higher);
    if (threadIdx.x % WARP == 0) atomicMax(a.peak, peak);
}

__global__ void peak_to_global_scale(ARGUMENTS(peak_arguments) a) {
    const float peak = mxk_f32_from_bits(uint32_t(*a.peak));
    *a.peak = int32_t(mxk_f32_bits(mxk_global_scale_for(peak, a.divides, a.searches)));
}

template <mxk_dtype T>
mxk_status find_global_scale(const mxk_context *context, const mxk_mx_job &job) {
    const int64_t count = mxk_numel(job.source);
    const peak_arguments a{view_of(count ? job.source : nullptr, 0), count,
                           static_cast<int32_t *>(job.global_scale_out), mxk_divides(&job.codec),
                           job.codec.steps_up > 0};
    CUDA_TRY(cudaMemsetAsync, a.peak, 0, sizeof *a.peak, stream_of(context));
    MXK_TRY(launch(context, find_peak<T>, threads_for(mxk_div_up(count, PACK), PEAK_PACKS), a));
    return launch(context, peak_to_global_scale, 1, a, 1);
}

template <mxk_dtype T> mxk_status quantize(const mxk_context *context, const mxk_mx_job &job) {
    const int64_t count = mxk_numel(job.source);
    if (job.global_scale_out && !job.global_scale) MXK_TRY(find_global_scale<T>(context, job));
    if (count == 0) return MXK_OK;
    quantize_arguments a{blocks_of(job, job.target), view_of(job.source, job.axis)};
    const int64_t blocks = job.grid.outer * job.grid.blocks * job.grid.inner;
    if (is_plain(a.x) && quantizes_packs(a.mx, RUN_PACKS, WARP)) {
        if (mxk_is_contiguous(job.source)) join_lines(a.mx);
        return with<format::mxfp8, format::mxfp4, format::nvfp4, format::other>(
            format_of(job.codec), [&](auto own) {
                return launch(context, quantize_along<T, own()>, threads_for(count / RUN, RUNS), a);
            });
    }
    if (is_plain(a.x) && encodes_packs(a.mx, 1) && job.grid.inner % PACK == 0)
        return launch(context, quantize_down<T>, mxk_div_up(blocks / PACK, ACROSS) * WARP, a);
    return launch(context, quantize_any<T>, blocks / columns_per_thread(a.mx), a);
}

} // namespace

mxk_status run_mx_quantize(const mxk_context *context, const mxk_mx_job &job) {
    MXK_TRY(require_aligned({job.source}));
    MXK_TRY(begin_quantising(context, job));
    return with_float(job.codec.dtype, [&](auto type) { return quantize<type()>(context, job); });
}
