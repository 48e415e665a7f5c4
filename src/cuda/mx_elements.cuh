/* MX blocks under any rule, by one thread and an element at a time. Each function reads its block
 * with `value(position on the axis)`, in rising order within a pass. */
#ifndef MXKIT_CUDA_MX_ELEMENTS_CUH
#define MXKIT_CUDA_MX_ELEMENTS_CUH

#include "cuda/mx_blocks.cuh"

struct span {
    int64_t begin, end;
};

DEVICE span span_of(const mx_blocks &mx, int64_t block) {
    const int64_t begin = block * mx.codec.block_size;
    return {begin, mxk_min(begin + mx.codec.block_size, mx.length)};
}

template <class Value> DEVICE int32_t peak_of(const mxk_mx_codec &codec, span block, Value &value) {
    int32_t peak = MXK_NO_PEAK;
    ROLLED
    for (int64_t at = block.begin; at < block.end; at++) {
        const int32_t own = peak_of(value(at));
        if (own <= int32_t(MXK_F32_INF) || !mxk_peak_skips_nan(&codec)) peak = higher(peak, own);
    }
    return peak;
}

/* The candidates come in the CPU's order, and so do the terms of each one's error. */
template <class Value>
DEVICE uint8_t search_scale(const mxk_mx_codec &codec, uint8_t first, span block, Value &value) {
    uint8_t best = first;
    float least = INFINITY;
    ROLLED
    for (int i = 0; i < mxk_search_turns(&codec); i++) {
        const uint8_t tried = mxk_candidate(&codec, first, mxk_search_step(&codec, i));
        float error = 0;
        ROLLED
        for (int64_t at = block.begin; at < block.end; at++)
            error = mxk_add_error(&codec, first, tried, value(at), error);
        if (error < least) best = tried, least = error;
    }
    return best;
}

template <class Value>
DEVICE chosen_scale scale_block(const mxk_mx_codec &codec, int32_t peak, span block, Value &value) {
    chosen_scale own;
    own.scale = mxk_choose_scale(&codec, peak, &own.multiplier);
    if (!codec.steps_up) return own;
    own.scale = search_scale(codec, own.scale, block, value);
    own.multiplier = mxk_multiplier_for(&codec, own.scale);
    return own;
}

/* `element` counts in row-major order. One thread stores both of FP4's nibbles, the even first. */
DEVICE void store_code(const mx_blocks &mx, int64_t element, uint8_t code) {
    if (mx.codec.element.bits > 4)
        mx.codes[element] = code;
    else
        mx.codes[element / 2] = element % 2 ? uint8_t(mx.codes[element / 2] | code << 4) : code;
}

/* For a block that runs along a line. */
template <class Value>
DEVICE void quantize_block(const mx_blocks &mx, const mxk_mx_codec &codec, int64_t line,
                           int64_t number, Value value) {
    const span block = span_of(mx, number);
    const chosen_scale own = scale_block(codec, peak_of(codec, block, value), block, value);
    mx.scales[mxk_scale_offset(&mx.grid, line, number, 0)] = own.scale;
    ROLLED
    for (int64_t at = block.begin; at < block.end; at++)
        store_code(mx, line * mx.length + at,
                   mxk_quantize_element(&codec, value(at), own.multiplier));
}

#endif
