/* MX quantisation down an axis that is not the last, by whole packs. For two axes, the rows are
 * quantised from the same registers. */
#include "cuda/mx_quantize.cuh"

namespace {

struct down_arguments : quantize_arguments {
    mx_blocks along;
};

/* A warp is 8 packs across, which is a cache line, and 4 lanes take turns down each block. */
constexpr int ACROSS = 8, DOWN = WARP / ACROSS;

DEVICE int turn_down() { return int(threadIdx.x % WARP / ACROSS); }

template <mxk_dtype T> DEVICE void raise_columns(pack<T> &peaks, const pack<T> &values) {
    UNROLLED
    for (int i = 0; i < peaks.WORDS; i++)
        peaks.words[i] = raise_peaks<T>(peaks.words[i], values.words[i]);
}

/* The 4 lanes pool their peaks. Each picks the scales of 2 columns, calls store(column, scale) on
 * those, and hands their multipliers round. */
template <mxk_dtype T, class Store>
DEVICE floats scale_columns(const mx_blocks &mx, const mxk_mx_codec &codec, pack<T> peaks,
                            Store store) {
    UNROLLED
    for (int distance = ACROSS; distance < WARP; distance *= 2) {
        pack<T> others;
        UNROLLED
        for (int i = 0; i < peaks.WORDS; i++)
            others.words[i] = __shfl_xor_sync(~0U, peaks.words[i], distance);
        raise_columns(peaks, others);
    }
    const int turn = turn_down();
    floats multipliers;
    UNROLLED
    for (int half = 0; half < PACK; half += DOWN) {
        bits_of<T> peak = element_of(peaks, half);
        UNROLLED
        for (int i = 1; i < DOWN; i++) peak = turn == i ? element_of(peaks, half + i) : peak;
        const chosen_scale own = choose_scale(mx, codec, peak_of(widen<T>(peak)));
        store(half + turn, own.scale);
        UNROLLED
        for (int i = 0; i < DOWN; i++)
            multipliers.at[half + i] = __shfl_xor_sync(~0U, own.multiplier, (turn ^ i) * ACROSS);
    }
    return multipliers;
}

/* The usual formats keep their blocks in registers. Others read them again, from the cache. */
template <mxk_dtype T, format F, bool DUAL>
__global__ void quantize_down(ARGUMENTS(down_arguments) a) {
    constexpr int HELD = F == format::other ? 1 : BLOCK_OF<F> / DOWN;
    const mxk_scale_grid &grid = a.mx.grid;
    const mxk_mx_codec codec = codec_for<F>(a.mx);
    const int64_t first = (thread_number() / WARP * ACROSS + threadIdx.x % ACROSS) * PACK;
    const int64_t band = first / grid.inner, inner = first - band * grid.inner;
    const int64_t outer = band / grid.blocks, block = band - outer * grid.blocks;
    const int turn = turn_down();
    const bool is_inside = outer < grid.outer;
    const int64_t top = block * codec.block_size;
    const int rows = is_inside ? int(mxk_min(codec.block_size, a.mx.length - top)) : 0;
    const int64_t start = (top + turn) * grid.inner + inner;
    pack<T> held[HELD] = {};
    /* Calls body(its column in x's line, a pack to hold it) on each of this thread's rows. */
    const auto each_row = [&](auto body) {
        if constexpr (F == format::other) {
            for (int row = 0; row + turn < rows; row += DOWN)
                body(start + row * grid.inner, held[0]);
        } else {
            UNROLLED
            for (int i = 0, row = 0; i < HELD; i++, row += DOWN)
                if (row + turn < rows) body(start + row * grid.inner, held[i]);
        }
    };

    pack<T> peaks{};
    each_row([&](int64_t column, pack<T> &own) {
        own = load<T, true>(a.x, {outer, column, PACK});
        if (F == format::other) raise_columns(peaks, own);
    });
    UNROLLED
    for (const pack<T> &own : held) raise_columns(peaks, own);
    const floats multipliers = scale_columns(a.mx, codec, peaks, [&](int column, uint8_t scale) {
        if (is_inside) a.mx.scales[mxk_scale_offset(&grid, outer, block, inner + column)] = scale;
    });
    const int64_t line_start = outer * a.mx.length * grid.inner;
    each_row([&](int64_t column, pack<T> &own) {
        if (F == format::other) own = load<T, true>(a.x, {outer, column, PACK});
        store_codes<1>(a.mx, codec.element.bits, line_start + column,
                       {encode_pack(a.mx, codec, widen(own), multipliers)});
    });
    if constexpr (DUAL)
        quantize_held<F>(
            a.along, held, [&](int i) { return line_start + start + grid.inner * i * DOWN; },
            [&](int i) { return i * DOWN + turn < rows; });
}

template <mxk_dtype T, format F, bool DUAL>
mxk_status launch_as(const mxk_context *context, const down_arguments &a) {
    const mxk_scale_grid &grid = a.mx.grid;
    const int64_t packs = grid.outer * grid.blocks * grid.inner / PACK;
    return launch(context, quantize_down<T, F, DUAL>, mxk_div_up(packs, ACROSS) * WARP, a);
}

} // namespace

bool suits_down_kernel(const mxk_mx_job &job, const quantize_arguments &a) {
    return is_ordinary(job) && is_plain(a.x) && encodes_packs(a.mx, 1) &&
           job.grid.inner % PACK == 0;
}

mxk_status launch_down(const mxk_context *context, const quantize_arguments &a) {
    return with_float(a.mx.codec.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_format(a.mx.codec, [&](auto own) {
            return launch_as<T, own(), false>(context, {a, {}});
        });
    });
}

bool suits_dual_kernel(const mxk_dual_job &job) {
    const mxk_mx_codec &codec = job.down.codec;
    return codec.dtype != MXK_F32 && format_of(codec) != format::other &&
           suits_down_kernel(job.down, arguments_of(job.down)) &&
           quantizes_packs(blocks_of(job.along, job.along.target), 1, ACROSS);
}

mxk_status launch_dual(const mxk_context *context, const mxk_dual_job &job) {
    const down_arguments a{arguments_of(job.down), blocks_of(job.along, job.along.target)};
    return with_half(a.mx.codec.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_usual_format(a.mx.codec,
                                 [&](auto own) { return launch_as<T, own(), true>(context, a); });
    });
}
