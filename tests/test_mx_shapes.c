/* Random ranks, shapes, strides, axes, layouts and schedules, against the oracle. */
#include "support/mx_checks.h"
#include "support/views.h"

enum { ROUNDS = 1200 };

/* One or two dimensions cross the sizes at which the driver changes ways. Most shapes are small,
 * and some are large enough for several threads. */
static mxk_tensor random_shape(mxk_dtype dtype, mxk_mx_params *params) {
    static const int sizes[] = {2,   15,  16,  31,  32,  33,   63,   64,   65,   70,   96,   128,
                                130, 256, 511, 512, 576, 1024, 1100, 2048, 2112, 2880, 7169, 33000};
    const int most =
        params->scale_layout == MXK_SCALE_LAYOUT_PAIRED ? MXK_MAX_RANK - 1 : MXK_MAX_RANK;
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

TEST(quantize_any_view) {
    for (int round = 0; round < ROUNDS; round++) {
        mxk_tensor global, used = mxk_vector(guarded(4), MXK_F32, 1);
        mxk_mx_params params = random_mx_call(&global);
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
        mxk_mx_params params = random_mx_call(&global);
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
