#include "mx_checks.h"

static mxk_mx_params complete_call(mxk_mx_params params, mxk_tensor *global) {
    static const float globals[] = {1, 0.37F, 1e-3F, 3e7F, 2e-38F, 1e38F};
    params.scale_layout = (mxk_scale_layout)random_below(3);
    *global = mxk_contiguous(guarded(4), MXK_F32, 0, NULL);
    oracle_store(MXK_F32, global->data, 0,
                 has_global_scale(params.scale_rule) ? (double)RANDOM_OF(globals) : 1);
    if (has_global_scale(params.scale_rule)) params.global_scale = global;
    return params;
}

mxk_mx_params random_mx_call(mxk_tensor *global) {
    return complete_call(random_mx_params(), global);
}

mxk_mx_params usual_mx_call(mxk_tensor *global) {
    for (const int kind = random_below(3);;) {
        const mxk_mx_params params = random_mx_params();
        const bool is_mx =
            params.element == (kind ? MXK_E2M1 : MXK_E4M3) && params.block_size == 32;
        if (params.rounding == MXK_ROUNDING_RINT &&
            (kind == 2 ? params.scale_rule == MXK_SCALE_NVFP4 : is_mx))
            return complete_call(params, global);
    }
}

static void check_output(const mxk_tensor *output, const void *expected, const char *what) {
    assert_bytes(output->data, expected, (int64_t)mxk_nbytes(output), what);
    memset(output->data, UNWRITTEN, mxk_nbytes(output));
}

static void expect_all(const mxk_tensor *x, const mxk_mx_params *params, const uint8_t *codes,
                       const uint8_t *scales, float global) {
    mxk_tensor got_codes, got_scales;
    assert_ok(mxk_mx_quantize_infer(x, params, &got_codes, &got_scales));
    assert_int_equal(mxk_nbytes(&got_scales), oracle_scale_bytes(x, params));
    allocate(&got_codes);
    allocate(&got_scales);
    FOR_EACH_TIER (context) {
        schedule_at_random(&context);
        assert_ok(any_way_quantize(&context, x, params, &got_codes, &got_scales));
        const char *what = describe_mx(context.max_isa, x, params);
        if (params->global_scale_out) check_output(params->global_scale_out, &global, what);
        check_output(&got_scales, scales, what);
        check_output(&got_codes, codes, what);
    }
}

void expect_quantized(const mxk_tensor *x, const mxk_mx_params *params, const uint8_t *codes,
                      const uint8_t *scales) {
    assert_null(params->global_scale_out);
    expect_all(x, params, codes, scales, 1);
}

void expect_dequantized(const mxk_tensor *data, const mxk_tensor *scales,
                        const mxk_mx_params *params, mxk_dtype dtype, const void *values) {
    mxk_tensor out;
    assert_ok(mxk_mx_dequantize_infer(data, scales, params, dtype, &out));
    allocate(&out);
    FOR_EACH_TIER (context) {
        schedule_at_random(&context);
        assert_ok(any_way_dequantize(&context, data, scales, params, &out));
        check_output(&out, values, describe_mx(context.max_isa, &out, params));
    }
}

void check_quantize_against_oracle(const mxk_tensor *x, const mxk_tensor *dense,
                                   const mxk_mx_params *params) {
    float global = 1;
    if (params->global_scale)
        global = (float)oracle_load(MXK_F32, params->global_scale->data, 0);
    else if (params->global_scale_out)
        global = oracle_global_scale(dense, params->scale_rule);
    uint8_t *codes = guarded(mxk_numel(x)), *scales = guarded(oracle_scale_bytes(x, params));
    oracle_quantize(dense, params, global, codes, scales);
    expect_all(x, params, codes, scales, global);
}
