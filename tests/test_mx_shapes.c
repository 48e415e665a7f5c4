/* Random ranks, shapes, strides, axes, layouts and schedules, against the oracle. */
#include "support/mx_checks.h"

enum { ROUNDS = 1200 };

/* One or two dimensions cross the sizes at which the driver changes ways. Most shapes are small,
 * and some are large enough for several threads. */
static mxk_tensor random_shape(mxk_dtype dtype, mxk_mx_params *params) {
    static const int sizes[] = {2,   15,  16,  31,  32,  33,   63,   64,   65,   70,   96,   128,
                                130, 256, 511, 512, 576, 1024, 1100, 2048, 2112, 2880, 7169, 33000};
    const int most = params->scale_layout == MXK_SCALES_PAIRED ? MXK_MAX_RANK - 1 : MXK_MAX_RANK;
    const int rank = random_below(8) ? random_between(1, 4) : random_between(5, most);
    const bool large = rank > 1 && random_below(20) == 0;
    params->axis = random_between(-rank, rank - 1);
    for (;;) {
        int64_t shape[MXK_MAX_RANK];
        for (int d = 0; d < rank; d++) shape[d] = random_between(1, rank > 4 ? 2 : 5);
        if (random_below(8)) shape[(params->axis + rank) % rank] = RANDOM_OF(sizes);
        if (random_below(4)) shape[random_below(rank)] = RANDOM_OF(sizes);
        if (random_below(50) == 0) shape[random_below(rank)] = 0;
        if (mxk_dtype_bits(params->element) == 4) shape[rank - 1] += shape[rank - 1] % 2;
        const mxk_tensor x = mxk_contiguous(NULL, dtype, rank, shape);
        if (large ? mxk_numel(&x) > 270000 && mxk_numel(&x) < 900000 : mxk_numel(&x) < 40000)
            return x;
    }
}

/* Contiguous, or else any mixture of transposed, padded, stepped, reversed and broadcast. Returns
 * the elements that the view spans, and in `origin` where its first one lies among them. */
static int64_t choose_strides(mxk_tensor *view, int64_t *origin) {
    *origin = 0;
    if (random_below(3) == 0 || mxk_numel(view) == 0) return mxk_numel(view);
    int order[MXK_MAX_RANK];
    for (int d = 0; d < MXK_MAX_RANK; d++) order[d] = d;
    for (int swaps = random_below(3); swaps > 0; swaps--) {
        const int a = random_below(view->rank), b = random_below(view->rank), held = order[a];
        order[a] = order[b];
        order[b] = held;
    }
    int64_t span = 1;
    for (int i = view->rank - 1; i >= 0; i--) {
        const int d = order[i], kind = random_below(12);
        const int64_t stride = kind == 0 ? 0 : span + (kind < 4 ? random_between(1, 2) : 0);
        view->strides[d] = random_below(6) ? stride : -stride;
        if (view->strides[d] < 0) *origin += stride * (view->shape[d] - 1);
        span += stride * (view->shape[d] - 1);
    }
    return span;
}

static void copy_element(const uint8_t *from, int64_t at, uint8_t *to, int64_t index, int bits) {
    if (bits > 4) {
        memcpy(to + index * bits / 8, from + at * bits / 8, (size_t)bits / 8);
        return;
    }
    const int nibble = from[at / 2] >> at % 2 * 4 & 15;
    to[index / 2] = (uint8_t)(index % 2 ? to[index / 2] | nibble << 4 : nibble);
}

typedef void filler(mxk_dtype dtype, void *elements, int64_t count);

/* A strided view of random elements, shaped like `dense`, which gets a contiguous copy. */
static mxk_tensor random_view(mxk_tensor *dense, filler *fill) {
    const int bits = mxk_dtype_bits(dense->dtype);
    mxk_tensor view = *dense;
    int64_t origin, span = choose_strides(&view, &origin);
    if (bits == 4 && origin % 2) origin++, span++; /* data points at a whole byte */
    uint8_t *memory = guarded((span * bits + 7) / 8);
    fill(dense->dtype, memory, span);
    view.data = memory + origin * bits / 8;

    allocate(dense);
    for (int64_t i = 0, count = mxk_numel(dense); i < count; i++) {
        int64_t at = origin;
        for (int64_t d = view.rank - 1, rest = i; d >= 0; rest /= view.shape[d--])
            at += rest % view.shape[d] * view.strides[d];
        copy_element(memory, at, dense->data, i, bits);
    }
    return view;
}

/* Half the time, only ordinary codes and scales, which the fastest loops need. */
static void random_codes(mxk_dtype dtype, void *codes, int64_t count) {
    const int64_t bytes = (count * mxk_dtype_bits(dtype) + 7) / 8;
    random_bytes(codes, bytes);
    uint8_t *byte = codes;
    for (int64_t i = random_below(2) ? bytes : 0; i < bytes; i++) {
        if (dtype == MXK_E8M0) byte[i] = (uint8_t)random_between(100, 150);
        if (dtype == MXK_E4M3 || dtype == MXK_E5M2)
            byte[i] = (byte[i] & 0x80) | (uint8_t)random_between(1, 0x7B);
    }
}

static mxk_mx_params random_params(mxk_tensor *global) {
    static const float globals[] = {1, 0.37F, 1e-3F, 3e7F, 2e-38F, 1e38F};
    mxk_mx_params params = random_mx_params();
    params.scale_layout = (mxk_scale_layout)random_below(3);
    *global = mxk_contiguous(guarded(4), MXK_F32, 0, NULL);
    oracle_store(MXK_F32, global->data, 0,
                 params.scale_rule == MXK_SCALE_NVFP4 ? (double)RANDOM_OF(globals) : 1);
    if (params.scale_rule == MXK_SCALE_NVFP4) params.global_scale = global;
    return params;
}

TEST(quantize_any_view) {
    for (int round = 0; round < ROUNDS; round++) {
        mxk_tensor global, used = mxk_vector(guarded(4), MXK_F32, 1);
        mxk_mx_params params = random_params(&global);
        if (params.global_scale && random_below(3)) params.global_scale_out = &used;
        if (params.global_scale_out && random_below(3)) params.global_scale = NULL;
        mxk_tensor dense = random_shape(RANDOM_OF(float_dtypes), &params);
        const mxk_tensor x = random_view(&dense, random_values);
        check_quantize_against_oracle(&x, &dense, &params);
        free_guarded();
    }
}

TEST(dequantize_any_view) {
    for (int round = 0; round < ROUNDS; round++) {
        mxk_tensor global, dense_data, dense_scales;
        mxk_mx_params params = random_params(&global);
        mxk_tensor out = random_shape(RANDOM_OF(float_dtypes), &params);
        assert_ok(mxk_mx_quantize_infer(&out, &params, &dense_data, &dense_scales));
        const mxk_tensor data = random_view(&dense_data, random_codes);
        const mxk_tensor scales = random_view(&dense_scales, random_codes);
        allocate(&out);
        oracle_dequantize(dense_data.data, dense_scales.data, &params,
                          (float)oracle_load(MXK_F32, global.data, 0), &out);
        expect_dequantized(&data, &scales, &params, out.dtype, out.data);
        free_guarded();
    }
}

TEST_MAIN(RUN(quantize_any_view), RUN(dequantize_any_view))
