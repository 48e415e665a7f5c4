/* Random ranks, shapes, strides, axes, layouts and schedules, against the oracle. */
#include <math.h>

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

/* Blocks of zeros have the least scale, and stay in the fastest loops. A tiny value among them must
 * be noticed, and so must a code under that scale. */
TEST(blocks_of_zeros) {
    enum { SIDE = 128, ELEMENTS = SIDE * SIDE };
    for (int round = 0; round < ROUNDS / 4; round++, free_guarded()) {
        mxk_tensor global, data, scales, x = mxk_matrix(NULL, RANDOM_OF(float_dtypes), SIDE, SIDE);
        mxk_mx_params params = random_mx_call(&global);
        params.axis = random_below(2);
        allocate(&x);
        for (int i = 0; i < ELEMENTS; i++)
            oracle_store(x.dtype, x.data, i, random_between(-99, 99) * (i & 32 ? 0.0 : 0.1));
        const double tiny = ldexp(random_between(-255, 255), random_between(-140, -95));
        if (round % 2) oracle_store(x.dtype, x.data, random_below(ELEMENTS) | 32, tiny);
        check_quantize_against_oracle(&x, &x, &params);

        assert_ok(mxk_mx_quantize_infer(&x, &params, &data, &scales));
        allocate(&data);
        allocate(&scales);
        assert_ok(mxk_mx_quantize(NULL, &x, &params, &data, &scales));
        oracle_dequantize(data.data, scales.data, &params,
                          (float)oracle_load(MXK_F32, global.data, 0), &x);
        expect_dequantized(&data, &scales, &params, x.dtype, x.data);
    }
}

/* Such a block passes through the stage in parts. */
TEST(a_search_down_tall_narrow_blocks) {
    for (int round = 0; round < 20; round++, free_guarded()) {
        mxk_mx_params params = MXK_MX_PARAMS(RANDOM_OF(element_dtypes));
        params.scale_rule = MXK_SCALE_MSE;
        params.axis = 0;
        params.block_size = 32 * random_between(2, 5);
        mxk_tensor dense = mxk_matrix(NULL, RANDOM_OF(float_dtypes), random_between(33, 400), 22);
        const mxk_tensor x = random_view(&dense, random_values);
        check_quantize_against_oracle(&x, &dense, &params);
    }
}

TEST_MAIN(RUN(quantize_any_view), RUN(a_search_down_tall_narrow_blocks), RUN(dequantize_any_view),
          RUN(blocks_of_zeros))
