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

/* The value of each code and of each scale byte. That serves every format, and is quicker than
 * decoding. */
struct tables {
    float values[THREADS], factors[THREADS];
};

DEVICE void fill_tables(const mx_blocks &mx, tables &shared) {
    static_assert(THREADS == 256, "a thread for each byte");
    const mxk_mx_codec codec = codec_of(mx);
    shared.values[threadIdx.x] = mxk_decode(&codec.element, uint8_t(threadIdx.x));
    shared.factors[threadIdx.x] = mxk_scale_value(&codec, uint8_t(threadIdx.x));
    __syncthreads();
}

DEVICE uint2 load_codes(const mx_blocks &mx, int bits, int64_t number) {
    if (bits == 4) return {reinterpret_cast<const uint32_t *>(mx.codes)[number], 0};
    return reinterpret_cast<const uint2 *>(mx.codes)[number];
}

template <mxk_dtype T>
DEVICE pack<T> decode_pack(const mx_blocks &mx, const tables &shared, int bits, uint2 codes,
                           const floats &factors) {
    floats elements, products;
    bool is_safe = true;
    EACH_ELEMENT (i) {
        elements.at[i] = shared.values[bits == 4 ? codes.x >> 4 * i & 15 : byte_of(codes, i)];
        products.at[i] = elements.at[i] * factors.at[i];
        is_safe &= fabsf(factors.at[i]) <= mxk_largest_safe_scale(&mx.codec);
    }
    return MXK_UNLIKELY(!is_safe) ? saturated_products<T>(elements, factors) : narrow<T>(products);
}

/* Each thread has 32 bytes of codes in flight. */
template <int BITS> constexpr int PACKS_OF = 32 / BITS;

/* For dense scales, of blocks that are a power of two. */
template <mxk_dtype T, int BITS>
__global__ void dequantize_along(ARGUMENTS(dequantize_arguments) a) {
    constexpr int PACKS = PACKS_OF<BITS>;
    __shared__ tables shared;
    const int shift = __ffs(a.mx.codec.block_size / PACK) - 1;
    const int64_t first = item_number(PACKS, 0);
    const int left = int(mxk_min(a.count / PACK - first, int64_t(PACKS) * THREADS));
    const uint8_t *first_scale = a.mx.scales + (first >> shift);
    uint2 codes[PACKS] = {};
    uint8_t scales[PACKS] = {};
    UNROLLED
    for (int i = 0, step = 0; i < PACKS; i++, step += THREADS) {
        if (step >= left) continue;
        codes[i] = load_codes(a.mx, BITS, first + step);
        scales[i] = first_scale[step >> shift];
    }
    fill_tables(a.mx, shared);
    UNROLLED
    for (int i = 0, step = 0; i < PACKS; i++, step += THREADS) {
        if (step >= left) continue;
        const floats factors = splat(shared.factors[scales[i]]);
        store_pack(a.out, (first + step) * PACK,
                   decode_pack<T>(a.mx, shared, BITS, codes[i], factors));
    }
}

constexpr int PACKS = 4;

template <mxk_dtype T> __global__ void dequantize_packs(ARGUMENTS(dequantize_arguments) a) {
    __shared__ tables shared;
    const int bits = a.mx.codec.element.bits;
    uint2 codes[PACKS] = {};
    UNROLLED
    for (int i = 0; i < PACKS; i++)
        if (item_number(PACKS, i) * PACK < a.count)
            codes[i] = load_codes(a.mx, bits, item_number(PACKS, i));
    fill_tables(a.mx, shared);
    UNROLLED
    for (int i = 0; i < PACKS; i++) {
        const int64_t element = item_number(PACKS, i) * PACK;
        if (element >= a.count) continue;
        const scale_place at = find_scale(a.mx, element);
        floats factors;
        EACH_ELEMENT (j) {
            const int64_t own = mxk_scale_offset(&a.mx.grid, at.outer, at.block, at.inner + j);
            factors.at[j] =
                j == 0 || a.mx.grid.inner > 1 ? shared.factors[a.mx.scales[own]] : factors.at[0];
        }
        store_pack(a.out, element, decode_pack<T>(a.mx, shared, bits, codes[i], factors));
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
    const bool by_packs = a.codes.has_packs && mxk_is_contiguous(job.scales) &&
                          is_aligned(a.out, sizeof(uint4)) &&
                          (job.grid.inner > 1 ? job.grid.inner : a.mx.length) % PACK == 0;
    const int block = job.codec.block_size;
    const bool runs_along = a.mx.has_dense_scales && (block & (block - 1)) == 0;
    return with_float(job.codec.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        const int64_t packs = count / PACK;
        if (!by_packs) return launch(context, dequantize_any<T>, count, a);
        if (!runs_along) return launch(context, dequantize_packs<T>, threads_for(packs, PACKS), a);
        if (job.codec.element.bits == 4)
            return launch(context, dequantize_along<T, 4>, threads_for(packs, PACKS_OF<4>), a);
        return launch(context, dequantize_along<T, 8>, threads_for(packs, PACKS_OF<8>), a);
    });
}
