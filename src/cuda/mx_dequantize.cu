/* MX dequantisation: by whole packs where the codes are dense, and else an element at a time. */
#include "cuda/drivers.cuh"
#include "cuda/mx_blocks.cuh"
#include "cuda/views.cuh"

namespace {

struct dequantize_arguments {
    mx_blocks mx;
    view codes, scales; /* each as one line */
    uint8_t *out;
    int64_t count;
};

/* Where the scales of an element and of the next ones lie, among dense ones. */
struct scale_place {
    int64_t outer, block, inner;
};

DEVICE scale_place find_scale(const mx_blocks &mx, int64_t element) {
    const int64_t line = mx.grid.inner == 1 ? element : element / mx.grid.inner;
    const int64_t outer = line < mx.length ? 0 : line / mx.length;
    return {outer, (line - outer * mx.length) / mx.codec.block_size,
            element - line * mx.grid.inner};
}

constexpr int PACKS = 4;

/* One table serves every format, and is quicker than decoding. */
template <mxk_dtype T> __global__ void dequantize_packs(ARGUMENTS(dequantize_arguments) a) {
    static_assert(THREADS == 256, "a thread for each byte");
    __shared__ float values[THREADS], factors[THREADS];
    const bool nibbles = a.mx.codec.element.bits == 4;
    uint2 codes[PACKS] = {};
    UNROLLED
    for (int i = 0; i < PACKS; i++) {
        const int64_t number = item_number(PACKS, i);
        if (number * PACK >= a.count) continue;
        if (nibbles)
            codes[i].x = reinterpret_cast<const uint32_t *>(a.mx.codes)[number];
        else
            codes[i] = reinterpret_cast<const uint2 *>(a.mx.codes)[number];
    }
    const mxk_mx_codec codec = codec_of(a.mx);
    values[threadIdx.x] = mxk_decode(&codec.element, uint8_t(threadIdx.x));
    factors[threadIdx.x] = mxk_scale_value(&codec, uint8_t(threadIdx.x));
    const float safe_factor = mxk_largest_safe_scale(&codec);
    __syncthreads();

    UNROLLED
    for (int i = 0; i < PACKS; i++) {
        const int64_t element = item_number(PACKS, i) * PACK;
        if (element >= a.count) continue;
        const scale_place at = find_scale(a.mx, element);
        float factor = 0, largest_factor = 0;
        floats elements, products;
        EACH_ELEMENT (j) {
            if (j == 0 || a.mx.grid.inner > 1) {
                factor = factors[a.mx.scales[mxk_scale_offset(&a.mx.grid, at.outer, at.block,
                                                              at.inner + j)]];
                largest_factor = fmaxf(largest_factor, fabsf(factor));
            }
            elements.at[j] = values[nibbles ? codes[i].x >> 4 * j & 15 : byte_of(codes[i], j)];
            products.at[j] = elements.at[j] * factor;
        }
        if (MXK_UNLIKELY(largest_factor > safe_factor))
            EACH_ELEMENT (j)
                products.at[j] = mxk_saturate_product(T, elements.at[j], products.at[j]);
        store_pack(a.out, element, narrow<T>(products));
    }
}

template <mxk_dtype T> __global__ void dequantize_any(ARGUMENTS(dequantize_arguments) a) {
    const int64_t element = thread_number();
    if (element >= a.count) return;
    const mxk_mx_codec codec = codec_of(a.mx);
    const scale_place at = find_scale(a.mx, element);
    const uint8_t scale = a.scales.data[offset_in(
        a.scales.columns, mxk_scale_offset(&a.mx.grid, at.outer, at.block, at.inner))];
    const int64_t offset = offset_in(a.codes.columns, element);
    const uint8_t code = codec.element.bits == 4
                             ? uint8_t(a.codes.data[offset >> 1] >> (offset & 1) * 4)
                             : a.codes.data[offset];
    const floats value{{mxk_dequantize_element(&codec, code, mxk_scale_value(&codec, scale))}};
    reinterpret_cast<bits_of<T> *>(a.out)[element] = element_of(narrow<T>(value), 0);
}

} // namespace

mxk_status run_mx_dequantize(const mxk_context *context, const mxk_mx_job &job) {
    MXK_TRY(require_aligned({job.target}));
    MXK_TRY(check_globals(job));
    const int64_t count = mxk_numel(job.source);
    if (count == 0) return MXK_OK;
    dequantize_arguments a{blocks_of(job, job.source), view_of(job.source, 0),
                           view_of(job.scales, 0), static_cast<uint8_t *>(job.target->data), count};
    join_lines(a.mx);
    const bool by_packs = a.codes.has_packs && mxk_is_contiguous(job.scales) &&
                          is_aligned(a.out, sizeof(uint4)) &&
                          (job.grid.inner > 1 ? job.grid.inner : a.mx.length) % PACK == 0;
    return with_float(job.codec.dtype, [&](auto type) {
        if (!by_packs) return launch(context, dequantize_any<type()>, count, a);
        return launch(context, dequantize_packs<type()>, threads_for(count / PACK, PACKS), a);
    });
}
