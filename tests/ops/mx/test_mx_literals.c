/* Literal bytes: CANN's corner cases, and small inputs that other libraries have got wrong. */
#include <math.h>

#include "support/mx_checks.h"

/* Long enough to reach every tier's widest loop. */
enum { REPEATS = 64, BLOCK = 32 };

typedef struct block {
    double values[BLOCK];
    uint8_t scale;
    uint8_t codes[BLOCK]; /* as stored, so packed for FP4 */
} block;

#define MX(element) ((mxk_mx_params)MXK_MX_PARAMS(element))

static mxk_mx_params cann(mxk_scale_rule rule, mxk_rounding rounding, float dst_type_max) {
    mxk_mx_params params = MX(MXK_E2M1);
    params.scale_rule = rule;
    params.rounding = rounding;
    params.dst_type_max = dst_type_max;
    return params;
}

static double from_bits(uint32_t bits) { return oracle_load(MXK_F32, &bits, 0); }

static void expect_block(mxk_dtype dtype, mxk_mx_params params, block one) {
    const int size = params.block_size, code_bytes = size * mxk_dtype_bits(params.element) / 8;
    mxk_tensor x = mxk_matrix(NULL, dtype, REPEATS, size);
    allocate(&x);
    uint8_t codes[REPEATS * BLOCK], scales[REPEATS];
    for (int i = 0; i < REPEATS * size; i++) oracle_store(dtype, x.data, i, one.values[i % size]);
    for (int i = 0; i < REPEATS * code_bytes; i++) codes[i] = one.codes[i % code_bytes];
    memset(scales, one.scale, sizeof scales);
    expect_quantized(&x, &params, codes, scales);
    free_guarded();
}

static void expect_in_every_dtype(mxk_mx_params params, block one) {
    for (int d = 0; d < COUNT(float_dtypes); d++) expect_block(float_dtypes[d], params, one);
}

/* The scale of a [length, inner] tensor, along axis 0, that is zero but for its first row. */
static void expect_column_scale(mxk_dtype dtype, int length, int inner, double value,
                                uint8_t scale) {
    mxk_mx_params params = cann(MXK_SCALE_CANN_ALG2, MXK_ROUNDING_RINT, 0);
    params.axis = 0;
    mxk_tensor x = mxk_matrix(NULL, dtype, length, inner), data, scales;
    assert_ok(mxk_mx_quantize_infer(&x, &params, &data, &scales));
    allocate(&x);
    allocate(&data);
    allocate(&scales);
    for (int i = 0; i < length * inner; i++) oracle_store(dtype, x.data, i, i < inner ? value : 0);
    FOR_EACH_TIER (context) {
        assert_ok(mxk_mx_quantize(&context, &x, &params, &data, &scales));
        for (int i = 0; i < inner; i++) assert_int_equal(((uint8_t *)scales.data)[i], scale);
    }
}

TEST(cann_carry_depends_on_dtype_and_axis) {
    expect_block(MXK_F32, cann(MXK_SCALE_CANN_ALG2, MXK_ROUNDING_RINT, 0),
                 (block){{6.0234375}, 127, {7}});
    expect_column_scale(MXK_F32, 32, 64, 6.0234375, 128);
    expect_column_scale(MXK_F32, 32, 64, from_bits(0x7F7F8000), 255);
    expect_column_scale(MXK_F32, 32, 64, from_bits(0x7FFFFFFF), 255);
    expect_column_scale(MXK_F16, 31, 128, 6.00390625, 128);
    expect_column_scale(MXK_F16, 32, 128, 6.00390625, 127);
    expect_column_scale(MXK_F16, 31, 130, 6.00390625, 127);
}

TEST(cann_probes) {
    const mxk_mx_params floor_mode = cann(MXK_SCALE_CANN_ALG0, MXK_ROUNDING_FLOOR, 0);
    expect_block(MXK_F32, floor_mode, (block){{from_bits(0x40FFFFFF)}, 127, {7}});
    expect_block(MXK_BF16, floor_mode, (block){{0x1p20, -0x1p-120}, 145, {0x86}});
    expect_block(MXK_F32, cann(MXK_SCALE_CANN_ALG2, MXK_ROUNDING_RINT, 6.125F),
                 (block){{from_bits(0x40C40001)}, 127, {7}});
}

TEST(only_cann_flushes_the_least_scale) {
    expect_block(MXK_BF16, cann(MXK_SCALE_CANN_ALG0, MXK_ROUNDING_RINT, 0),
                 (block){{0x1p-126, -0x1p-127}, 0, {0x80}});
    expect_block(MXK_BF16, MX(MXK_E2M1), (block){{0x1p-126, -0x1p-127}, 0, {0xA4}});
}

TEST(rounding_modes) {
    static const uint8_t codes[][5] = {[MXK_ROUNDING_RINT] = {0x20, 0x64, 0x87, 0xC8, 0xFE},
                                       [MXK_ROUNDING_ROUND] = {0x21, 0x75, 0x87, 0xD9, 0xFE},
                                       [MXK_ROUNDING_FLOOR] = {0x10, 0x64, 0x97, 0xD9, 0xFF}};
    for (int mode = 0; mode < COUNT(codes); mode++) {
        block one = {{0.25, 0.75, 2.5, 5, 7, -0.1, -0.25, -2.5, -4.1, -7}, 127, {0}};
        memcpy(one.codes, codes[mode], sizeof codes[mode]);
        expect_in_every_dtype(cann(MXK_SCALE_CANN_ALG0, (mxk_rounding)mode, 0), one);
    }
}

TEST(compressed_tensors_rule) {
    static const struct {
        double peak;
        uint8_t fp4_scale, fp4_code, fp8_scale, fp8_code;
    } cases[] = {{0, 0, 0, 0, 0},
                 {1, 125, 6, 119, 0x78},
                 {1.74, 125, 7, 119, 0x7E},
                 {1.75, 126, 6, 120, 0x76},
                 {6, 127, 7, 121, 0x7C}};
    mxk_mx_params fp4 = MX(MXK_E2M1), fp8 = MX(MXK_E4M3);
    fp4.scale_rule = fp8.scale_rule = MXK_SCALE_COMPRESSED_TENSORS;
    for (int i = 0; i < COUNT(cases); i++) {
        expect_in_every_dtype(fp4,
                              (block){{cases[i].peak}, cases[i].fp4_scale, {cases[i].fp4_code}});
        expect_in_every_dtype(fp8,
                              (block){{cases[i].peak}, cases[i].fp8_scale, {cases[i].fp8_code}});
    }
}

TEST(fp4_ties_go_to_even_and_the_first_element_is_the_low_nibble) {
    expect_in_every_dtype(MX(MXK_E2M1),
                          (block){{6, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -0.1, 0, -0.25, -6},
                                  127,
                                  {0x07, 0x22, 0x44, 0x66, 0x08, 0xF8}});
    expect_in_every_dtype(MX(MXK_E2M1), (block){{0.5, 6}, 127, {0x71}});
    expect_block(MXK_F32, MX(MXK_E2M1), (block){{0.25000006, 6}, 127, {0x71}});
}

TEST(e4m3_uses_its_top_binade_and_saturates) {
    expect_in_every_dtype(MX(MXK_E4M3),
                          (block){{256, 416, 448, 500, -500}, 127, {0x78, 0x7D, 0x7E, 0x7E, 0xFE}});
}

TEST(int8_is_symmetric) {
    expect_in_every_dtype(
        MX(MXK_I8),
        (block){{1, -1, 1.9921875, -1.9921875, -0.0, 0.0234375}, 127, {64, 0xC0, 127, 0x81, 0, 2}});
}

TEST(nan_or_inf_gives_a_nan_scale_and_zero_codes) {
    float one = 1;
    const mxk_tensor global = mxk_vector(&one, MXK_F32, 1);
    mxk_mx_params nvfp4 = MXK_NVFP4_PARAMS;
    nvfp4.global_scale = &global;
    expect_in_every_dtype(MX(MXK_E4M3), (block){{-1, nan("")}, 255, {0}});
    expect_in_every_dtype(MX(MXK_E2M1), (block){{-HUGE_VAL, 3}, 255, {0}});
    expect_in_every_dtype(nvfp4, (block){{-HUGE_VAL, 3}, 0x7F, {0}});
}

static uint32_t decoded_bits(const mxk_context *context, mxk_dtype element, uint8_t code,
                             uint8_t scale) {
    uint8_t codes[BLOCK];
    uint32_t values[BLOCK] = {0};
    memset(codes, code, sizeof codes);
    const mxk_tensor data = mxk_vector(codes, element, BLOCK),
                     scales = mxk_vector(&scale, MXK_E8M0, 1);
    const mxk_tensor out = mxk_vector(values, MXK_F32, BLOCK);
    assert_ok(
        mxk_mx_dequantize(context, &data, &scales, &(mxk_mx_params)MXK_MX_PARAMS(element), &out));
    assert_memory_equal(values, values + 1, sizeof values - sizeof *values);
    return values[0];
}

TEST(scale_bytes_are_not_decoded_by_a_shift) {
    FOR_EACH_TIER (context) {
        assert_int_equal(decoded_bits(&context, MXK_E4M3, 0x38, 0), 0x00400000);
        for (uint32_t scale = 1; scale < 255; scale++)
            assert_int_equal(decoded_bits(&context, MXK_E4M3, 0x38, (uint8_t)scale), scale << 23);
        assert_int_equal(decoded_bits(&context, MXK_E4M3, 0x38, 255), 0x7FC00000);
        assert_int_equal(decoded_bits(&context, MXK_E4M3, 0, 255), 0x7FC00000);
        assert_true(from_bits(decoded_bits(&context, MXK_I8, 0x80, 127)) == -2);
    }
}

TEST(every_finite_code_survives_decoding_and_encoding) {
    static const struct {
        mxk_dtype element;
        int top, sign;
    } formats[] = {{MXK_E4M3, 0x7E, 0x80}, {MXK_E5M2, 0x7B, 0x80}, {MXK_E2M3, 0x1F, 0x20},
                   {MXK_E3M2, 0x1F, 0x20}, {MXK_E2M1, 7, 8},       {MXK_E1M2, 7, 8}};
    for (int f = 0; f < COUNT(formats); f++) {
        const mxk_dtype element = formats[f].element;
        const int both = formats[f].sign == 8 ? 0x11 : 1, top = formats[f].top * both;
        for (int code = 0; code < 2 * formats[f].sign; code++) {
            if (code % formats[f].sign > formats[f].top) continue;
            block one = {{0}, 127, {(uint8_t)(code * both), (uint8_t)top}};
            for (int i = 0, per_byte = both == 1 ? 1 : 2; i < 2 * per_byte; i++)
                one.values[i] =
                    from_bits(decoded_bits(NULL, element, one.codes[i / per_byte], 127));
            expect_block(MXK_F32, MX(element), one);
        }
    }
}

TEST(a_search_leaves_a_scale_whose_multiplier_overflows) {
    /* It starts at d = 1/4, where (1/g) / d is Inf, and a zero's product NaN. Under 3/8 the value
     * is exactly 4. */
    float least_normal = 0x1p-126F;
    const mxk_tensor global = mxk_vector(&least_normal, MXK_F32, 1);
    mxk_mx_params params = MXK_NVFP4_PARAMS;
    params.scale_rule = MXK_SCALE_NVFP4_MSE;
    params.global_scale = &global;
    expect_block(MXK_F32, params, (block){{0x1.8p-126}, 0x2C, {6}});
    expect_block(MXK_BF16, params, (block){{0x1.8p-126}, 0x2C, {6}});
}

TEST(nvfp4_zeros_get_finite_scales) {
    static const float tails[] = {0.1F, 0};
    for (int t = 0; t < COUNT(tails); t++) {
        float values[32] = {0}, restored[32], global_value = 0;
        uint8_t codes[16], scale_bytes[2];
        for (int i = 16; i < 32; i++) values[i] = tails[t];
        const mxk_tensor x = mxk_vector(values, MXK_F32, 32),
                         out = mxk_vector(restored, MXK_F32, 32);
        const mxk_tensor data = mxk_vector(codes, MXK_E2M1, 32),
                         scales = mxk_vector(scale_bytes, MXK_E4M3, 2);
        const mxk_tensor global = mxk_vector(&global_value, MXK_F32, 1);
        FOR_EACH_TIER (context) {
            mxk_mx_params params = MXK_NVFP4_PARAMS;
            params.global_scale_out = &global;
            assert_ok(mxk_mx_quantize(&context, &x, &params, &data, &scales));
            assert_true(global_value == (t ? 1 : 0.1F / 2688));
            assert_int_equal(scale_bytes[0], 0x08);
            assert_int_equal(scale_bytes[1], t ? 0x08 : 0x7E);
            params.global_scale = &global;
            assert_ok(mxk_mx_dequantize(&context, &data, &scales, &params, &out));
            for (int i = 0; i < 32; i++)
                assert_true(fabsf(restored[i] - values[i]) <= values[i] * 1e-6F);
        }
    }
}

/* The dtype's largest value, with alternating signs. */
static void expect_largest_stays_finite(mxk_dtype dtype, double largest, mxk_mx_params params) {
    mxk_tensor x = mxk_matrix(NULL, dtype, REPEATS, REPEATS), out = x, data, scales;
    float global_value;
    const mxk_tensor global = mxk_vector(&global_value, MXK_F32, 1);
    assert_ok(mxk_mx_quantize_infer(&x, &params, &data, &scales));
    allocate(&x), allocate(&out), allocate(&data), allocate(&scales);
    for (int i = 0; i < REPEATS * REPEATS; i++)
        oracle_store(dtype, x.data, i, i % 2 ? -largest : largest);
    mxk_mx_params reading = params;
    if (has_global_scale(params.scale_rule))
        params.global_scale_out = reading.global_scale = &global;
    /* These two round the peak up to a power of two, which the dtype does not hold. */
    const bool overshoots =
        (params.scale_rule == MXK_SCALE_RCEIL || params.scale_rule == MXK_SCALE_MSE) &&
        params.rounding != MXK_ROUNDING_FLOOR && dtype == MXK_F16;
    FOR_EACH_TIER (context) {
        assert_ok(mxk_mx_quantize(&context, &x, &params, &data, &scales));
        assert_ok(mxk_mx_dequantize(&context, &data, &scales, &reading, &out));
        for (int i = 0; i < REPEATS * REPEATS; i++) {
            const double ratio = oracle_load(dtype, out.data, i) / oracle_load(dtype, x.data, i);
            assert_true(ratio <= 1 && ratio >= (overshoots ? 1 : 0.5));
        }
    }
    free_guarded();
}

/* Not under `even` for f32 and bf16, where torchao's own scale is NaN. */
TEST(the_largest_finite_values_stay_finite) {
    static const mxk_dtype dtypes[] = {MXK_F16, MXK_BF16, MXK_F32};
    static const double largest[] = {65504, 0x1.FEp127, 0x1.FFFFFEp127};
    static const mxk_dtype elements[] = {MXK_E4M3, MXK_E5M2, MXK_E2M3, MXK_E3M2,
                                         MXK_E2M1, MXK_E1M2, MXK_I8};
    static const mxk_scale_rule rules[] = {MXK_SCALE_FLOOR,
                                           MXK_SCALE_CEIL,
                                           MXK_SCALE_EVEN,
                                           MXK_SCALE_RCEIL,
                                           MXK_SCALE_COMPRESSED_TENSORS,
                                           MXK_SCALE_MSE,
                                           MXK_SCALE_NVFP4,
                                           MXK_SCALE_NVFP4_COMPRESSED_TENSORS,
                                           MXK_SCALE_NVFP4_MSE};
    for (int n = 0; n < COUNT(rules) * COUNT(elements) * 3; n++) {
        mxk_mx_params params = MX(elements[n / 3 % COUNT(elements)]);
        const mxk_scale_rule rule = params.scale_rule = rules[n / 3 / COUNT(elements)];
        params.rounding = (mxk_rounding)(n % 3);
        if (is_nvfp4(rule)) params.block_size = 16;
        const bool searches = rule == MXK_SCALE_MSE || rule == MXK_SCALE_NVFP4_MSE;
        if ((is_nvfp4(rule) && params.element != MXK_E2M1) ||
            (searches && params.rounding == MXK_ROUNDING_FLOOR))
            continue;
        for (int d = 0; d < (rule == MXK_SCALE_EVEN ? 1 : COUNT(dtypes)); d++)
            for (params.axis = 0; params.axis < 2; params.axis++)
                expect_largest_stays_finite(dtypes[d], largest[d], params);
    }
}

TEST(only_an_inf_code_decodes_as_inf) {
    static const uint8_t pattern[] = {0x7B, 0xFB, 0x7C, 0xFC}; /* 57344, Inf, and their negatives */
    static const uint16_t halves[] = {0x7BFF, 0xFBFF, 0x7C00, 0xFC00};
    uint8_t codes[REPEATS * BLOCK], scale_bytes[REPEATS];
    uint16_t expected[REPEATS * BLOCK];
    for (int i = 0; i < COUNT(codes); i++) codes[i] = pattern[i % 4], expected[i] = halves[i % 4];
    memset(scale_bytes, 128, sizeof scale_bytes);
    const mxk_tensor data = mxk_vector(codes, MXK_E5M2, COUNT(codes));
    const mxk_tensor scales = mxk_vector(scale_bytes, MXK_E8M0, REPEATS);
    const mxk_mx_params params = MX(MXK_E5M2);
    expect_dequantized(&data, &scales, &params, MXK_F16, expected);
}

TEST(paired_scales_of_a_non_last_axis) {
    /* Line i has the peak 2^(i + 10 * b) in block b. */
    float values[70][6] = {{0}};
    uint8_t codes[70][6] = {{0}}, scales[2][6][2] = {{{0}}};
    for (int64_t b = 0; b < 3; b++)
        for (int i = 0; i < 6; i++) {
            values[32 * b][i] = ldexpf(1, i + 10 * (int)b);
            codes[32 * b][i] = 0x78;
            scales[b / 2][i][b % 2] = (uint8_t)(119 + i + 10 * b);
        }
    mxk_mx_params params = MX(MXK_E4M3);
    params.axis = 0;
    params.scale_layout = MXK_SCALE_LAYOUT_PAIRED;
    const mxk_tensor x = mxk_matrix(values, MXK_F32, 70, 6);
    expect_quantized(&x, &params, (uint8_t *)codes, (uint8_t *)scales);
}

TEST_MAIN(RUN(cann_carry_depends_on_dtype_and_axis), RUN(cann_probes),
          RUN(only_cann_flushes_the_least_scale), RUN(rounding_modes), RUN(compressed_tensors_rule),
          RUN(fp4_ties_go_to_even_and_the_first_element_is_the_low_nibble),
          RUN(e4m3_uses_its_top_binade_and_saturates), RUN(int8_is_symmetric),
          RUN(nan_or_inf_gives_a_nan_scale_and_zero_codes),
          RUN(scale_bytes_are_not_decoded_by_a_shift),
          RUN(every_finite_code_survives_decoding_and_encoding), RUN(nvfp4_zeros_get_finite_scales),
          RUN(a_search_leaves_a_scale_whose_multiplier_overflows),
          RUN(the_largest_finite_values_stay_finite), RUN(only_an_inf_code_decodes_as_inf),
          RUN(paired_scales_of_a_non_last_axis))
