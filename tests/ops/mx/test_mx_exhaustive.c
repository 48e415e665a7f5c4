/* Every 16-bit input and every code, on every tier, against the oracle. */
#include "support/mx_checks.h"

enum { PATTERNS = 65536 };

static const mxk_dtype half_dtypes[] = {MXK_F16, MXK_BF16};

/* Rows of 32: `anchor`, then every pattern that is no larger, so the anchor sets each scale. */
static mxk_tensor under_anchor(mxk_dtype dtype, int anchor) {
    const int count = 2 * (anchor + 1), rows = (count + 30) / 31;
    mxk_tensor x = mxk_matrix(NULL, dtype, (rows + 15) / 16 * INT64_C(16), 32);
    allocate(&x);
    for (int64_t i = 0, next = 0; i < mxk_numel(&x); i++) {
        const int64_t n = i % 32 ? next++ % count : 2 * (int64_t)anchor;
        const uint16_t pattern = (uint16_t)(n / 2 | n % 2 << 15);
        memcpy((uint8_t *)x.data + 2 * i, &pattern, 2);
    }
    return x;
}

TEST(every_pattern_through_every_format_and_rounding) {
    /* The largest finite value, an ordinary one, and those that give the least scales. */
    static const int anchors[][5] = {{0x7BFF, 0x4400, 0x3C00, 0x0400, 0x0001},
                                     {0x7F7F, 0x7E80, 0x4080, 0x0A00, 0x0080}};
    for (int d = 0; d < COUNT(half_dtypes); d++)
        for (int a = 0; a < COUNT(anchors[d]); a++)
            for (int n = 0; n < 3 * COUNT(element_dtypes); n++) {
                const mxk_tensor x = under_anchor(half_dtypes[d], anchors[d][a]);
                mxk_mx_params params = MXK_MX_PARAMS(element_dtypes[n / 3]);
                params.rounding = (mxk_rounding)(n % 3);
                check_quantize_against_oracle(&x, &x, &params);
                free_guarded();
            }
}

/* Each pattern, NaN and Inf included, leads a block, and a random smaller value follows it. */
static mxk_tensor every_peak(mxk_dtype dtype, int block) {
    mxk_tensor x = mxk_matrix(NULL, dtype, PATTERNS / 2, block);
    allocate(&x);
    memset(x.data, 0, mxk_nbytes(&x));
    for (int64_t peak = 0; peak < PATTERNS / 2; peak++) {
        const uint16_t pair[2] = {(uint16_t)(peak | random_below(2) << 15),
                                  (uint16_t)(peak - random_below(peak < 4096 ? (int)peak : 4096))};
        memcpy((uint8_t *)x.data + 2 * (peak * block + random_below(block - 1)), pair, sizeof pair);
    }
    return x;
}

TEST(every_pattern_as_the_peak_under_every_rule) {
    float one = 1;
    const mxk_tensor global = mxk_vector(&one, MXK_F32, 1);
    for (int d = 0; d < COUNT(half_dtypes); d++)
        for (mxk_scale_rule rule = MXK_SCALE_FLOOR; rule <= MXK_SCALE_NVFP4_COMPRESSED_TENSORS;
             rule++) {
            mxk_mx_params params =
                MXK_MX_PARAMS(rule < MXK_SCALE_CANN_ALG2 ? RANDOM_OF(element_dtypes) : MXK_E2M1);
            params.scale_rule = rule;
            if (rule >= MXK_SCALE_CANN_ALG3) params.block_size = 16;
            if (has_global_scale(rule)) params.global_scale = &global;
            const mxk_tensor x = every_peak(half_dtypes[d], params.block_size);
            check_quantize_against_oracle(&x, &x, &params);
            free_guarded();
        }
}

/* f32 cannot be swept, but its hard cases can: each bf16, a last place either side, and one bit. */
TEST(f32_on_and_around_every_tie) {
    static const uint32_t nudges[] = {0, 1, 0xFFFFFFFF, 0x8000};
    enum { BINADES = 36, VALUES = BINADES * 128 * 2 * COUNT(nudges), ROWS = VALUES / 31 + 1 };
    for (int n = 0; n < 3 * COUNT(element_dtypes); n++) {
        mxk_tensor x = mxk_matrix(NULL, MXK_F32, ROWS, 32);
        allocate(&x);
        for (uint32_t i = 0, next = 0; i < ROWS * 32; i++) {
            const uint32_t k = i % 32 ? next++ % VALUES : 0, half = 0x407F - k / 2 / COUNT(nudges);
            const uint32_t bits = (half << 16 | k % 2 << 31) + nudges[k / 2 % COUNT(nudges)];
            memcpy((uint8_t *)x.data + 4 * (size_t)i, &bits, 4);
        }
        mxk_mx_params params = MXK_MX_PARAMS(element_dtypes[n / 3]);
        params.rounding = (mxk_rounding)(n % 3);
        check_quantize_against_oracle(&x, &x, &params);
        free_guarded();
    }
}

/* Row s has scale byte s throughout. Long rows, with the NaN codes of FP8 left out or not, let each
 * scale reach both the fast loops and the careful one. */
static void check_every_code(mxk_mx_params params, float global, mxk_dtype dtype, int codes_used) {
    mxk_tensor out = mxk_matrix(NULL, dtype, 256, 4096), data, scales;
    assert_ok(mxk_mx_quantize_infer(&out, &params, &data, &scales));
    allocate(&out);
    allocate(&data);
    allocate(&scales);
    for (size_t i = 0; i < mxk_nbytes(&data); i++)
        ((uint8_t *)data.data)[i] = (uint8_t)(i / 2 % (size_t)codes_used | i % 2 << 7);
    for (int64_t i = 0; i < mxk_numel(&scales); i++)
        ((uint8_t *)scales.data)[i] = (uint8_t)(i / scales.shape[1]);
    oracle_dequantize(data.data, scales.data, &params, global, &out);
    expect_dequantized(&data, &scales, &params, dtype, out.data);
    free_guarded();
}

TEST(every_code_under_every_scale) {
    float value = 0.37F;
    const mxk_tensor global = mxk_vector(&value, MXK_F32, 1);
    mxk_mx_params nvfp4 = MXK_NVFP4_PARAMS;
    nvfp4.global_scale = &global;
    for (int d = 0; d < COUNT(float_dtypes); d++) {
        for (int e = 0; e < COUNT(element_dtypes); e++)
            check_every_code((mxk_mx_params)MXK_MX_PARAMS(element_dtypes[e]), 1, float_dtypes[d],
                             128);
        check_every_code((mxk_mx_params)MXK_MX_PARAMS(MXK_E4M3), 1, float_dtypes[d], 0x7F);
        check_every_code((mxk_mx_params)MXK_MX_PARAMS(MXK_E5M2), 1, float_dtypes[d], 0x7C);
        check_every_code(nvfp4, value, float_dtypes[d], 128);
    }
}

TEST_MAIN(RUN(every_pattern_through_every_format_and_rounding),
          RUN(every_pattern_as_the_peak_under_every_rule), RUN(f32_on_and_around_every_tie),
          RUN(every_code_under_every_scale))
