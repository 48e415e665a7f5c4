/* The quantiser for any strides, rule and option: a thread for each block. */
#include "cuda/mx_elements.cuh"
#include "cuda/mx_quantize.cuh"

namespace {

/* Neighbouring threads take neighbouring lines of one band, of which there are `lines`. Those are
 * its columns, or the rows of a matrix that has square tiles along them. */
struct any_arguments : quantize_arguments {
    int64_t lines, padded_lines;
    bool lines_are_rows;
    int per_thread; /* lines. Down an axis, two columns of FP4 share their bytes */
    int tile_lanes; /* the threads of a square tile, or 1 */
};

/* It keeps the last run that it read. So a fake result may overwrite x, element by element. */
template <mxk_dtype T> struct line_reader {
    const any_arguments &a;
    int64_t outer, inner, loaded;
    run values;

    __device__ float operator()(int64_t at) {
        if (at / RUN != loaded) values = load_run<T>(a, outer, (loaded = at / RUN) * RUN, inner);
        return values[int(at % RUN)];
    }
};

template <mxk_dtype T>
DEVICE void encode_block(const any_arguments &a, const mxk_mx_codec &codec, span block,
                         chosen_scale own, line_reader<T> &value) {
    mxk_mx_codec decoder = codec;
    decoder.dtype = T;
    ROLLED
    for (int64_t at = block.begin; at < block.end; at++) {
        const int64_t element = (value.outer * a.mx.length + at) * a.mx.grid.inner + value.inner;
        const float product = mxk_scale_element(&codec, value(at), own.multiplier);
        const uint8_t code =
            codec.rounding == MXK_ROUNDING_STOCHASTIC
                ? mxk_encode_stochastic(&codec.element, product, mxk_noise_at(a.seed, element))
                : mxk_encode(&codec.element, codec.rounding, product);
        if (a.mx.scales) {
            store_code(a.mx, element, code);
            continue;
        }
        const floats decoded{
            {mxk_dequantize_element(&decoder, code, mxk_scale_value(&codec, own.scale))}};
        reinterpret_cast<bits_of<T> *>(a.mx.codes)[element] = element_of(narrow<T>(decoded), 0);
    }
}

template <mxk_dtype T> __global__ void quantize_any(ARGUMENTS(any_arguments) a) {
    const mxk_scale_grid &grid = a.mx.grid;
    const mxk_mx_codec codec = codec_of(a.mx);
    const int64_t first = thread_number() * a.per_thread;
    const int64_t band = first / a.padded_lines, line = first % a.padded_lines;
    const int64_t matrix = band / grid.blocks, number = band % grid.blocks;
    if (matrix * (a.lines_are_rows ? a.lines : 1) >= grid.outer) return;
    const span block = span_of(a.mx, number);
    const int count = line < a.lines ? a.per_thread : 0;
    const auto reader = [&](int i) {
        return a.lines_are_rows ? line_reader<T>{a, matrix * a.lines + line, 0, -1, {}}
                                : line_reader<T>{a, matrix, line + i, -1, {}};
    };

    int32_t tile_peak = MXK_NO_PEAK;
    if (a.tile_lanes > 1) {
        ROLLED
        for (int i = 0; i < count; i++) {
            line_reader<T> value = reader(i);
            tile_peak = higher(tile_peak, peak_of(codec, block, value));
        }
        tile_peak = across_lanes(group_mask(a.tile_lanes), a.tile_lanes, tile_peak, higher);
    }
    ROLLED
    for (int i = 0; i < count; i++) {
        line_reader<T> value = reader(i);
        const int32_t peak = a.tile_lanes > 1 ? tile_peak : peak_of(codec, block, value);
        const chosen_scale own = scale_block(codec, peak, block, value);
        if (a.mx.scales)
            a.mx.scales[mxk_scale_offset(&grid, value.outer, number, value.inner)] = own.scale;
        encode_block(a, codec, block, own, value);
    }
}

} // namespace

mxk_status launch_any_quantiser(const mxk_context *context, const mxk_mx_job &job,
                                const quantize_arguments &given) {
    const mxk_scale_grid &grid = job.grid;
    const bool are_rows = job.square_tiles && job.axis == job.source->rank - 1;
    const int side = job.square_tiles ? job.codec.block_size : 1;
    const int per_thread = grid.inner > 1 && job.codec.element.bits == 4 && job.scales ? 2 : 1;
    const int64_t lines = are_rows ? job.source->shape[job.axis - 1] : grid.inner;
    const any_arguments a{given,    lines,      mxk_round_up(lines, side),
                          are_rows, per_thread, job.square_tiles ? side / per_thread : 1};
    const int64_t bands = grid.outer / (are_rows ? lines : 1) * grid.blocks;
    return with_float(job.source->dtype, [&](auto type) {
        return launch(context, quantize_any<type()>, bands * a.padded_lines / per_thread, a);
    });
}
