/* The reference outputs of CANN and torchao, through mxk_mx_quantize and through the oracle. */
#include "support/mx_checks.h"
#include "support/vectors.h"

static int index_of(const char *name, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0) return i;
    FAIL("unknown name %s", name);
}

static mxk_mx_params cann_params(json_object *attrs) {
    static const mxk_dtype acl_types[] = {
        [35] = MXK_E5M2, [36] = MXK_E4M3, [40] = MXK_E2M1, [41] = MXK_E1M2};
    mxk_mx_params params = MXK_MX_PARAMS(acl_types[number(attrs, "dst_type")]);
    params.axis = number(attrs, "axis");
    params.block_size = number(attrs, "blocksize");
    params.scale_rule = (mxk_scale_rule)(MXK_SCALE_CANN_ALG0 + number(attrs, "scale_alg"));
    params.rounding = (mxk_rounding)index_of(text(attrs, "round_mode"),
                                             (const char *[]){"rint", "round", "floor", NULL});
    params.scale_layout = MXK_SCALE_LAYOUT_PAIRED;
    if (params.scale_rule == MXK_SCALE_CANN_ALG2) /* CANN's other algorithms ignore it */
        params.dst_type_max = (float)json_object_get_double(field(attrs, "dst_type_max"));
    params.max_low_bound = (float)json_object_get_double(field(attrs, "max_low_bound"));
    return params;
}

static mxk_mx_params torchao_params(json_object *attrs) {
    mxk_mx_params params = MXK_MX_PARAMS(MXK_E4M3);
    params.element = element_dtypes[index_of(
        text(attrs, "elem"), (const char *[]){"e4m3", "e5m2", "e2m3", "e3m2", "e2m1", NULL})];
    params.block_size = number(attrs, "block_size");
    params.scale_rule = (mxk_scale_rule)index_of(
        text(attrs, "scaling_mode"), (const char *[]){"FLOOR", "CEIL", "EVEN", "RCEIL", NULL});
    if (number(attrs, "swizzled")) params.scale_layout = MXK_SCALE_LAYOUT_SWIZZLED;
    return params;
}

/* Under a NaN scale torchao's codes come from NaN payloads, and ours are zeros. */
static void zero_nan_blocks(const mxk_tensor *codes, const mxk_tensor *scales) {
    const size_t blocks = mxk_nbytes(scales);
    for (size_t i = 0; i < blocks; i++) {
        const size_t bytes = mxk_nbytes(codes) / blocks;
        if (((uint8_t *)scales->data)[i] == 255)
            memset((uint8_t *)codes->data + i * bytes, 0, bytes);
    }
}

static void check_case(const input_shard *file, json_object *one_case) {
    json_object *attrs = field(one_case, "attrs");
    const mxk_tensor x = load(file, one_case, "x"), codes = load(file, one_case, "y"),
                     scales = load(file, one_case, "scale");
    float one = 1;
    mxk_tensor global = mxk_vector(&one, MXK_F32, 1);
    mxk_mx_params params = MXK_NVFP4_PARAMS;
    switch (index_of(text(one_case, "op"),
                     (const char *[]){"dynamic_mx_quant", "to_mx", "nvfp4_quantize", NULL})) {
    case 0: params = cann_params(attrs); break;
    case 1:
        params = torchao_params(attrs);
        if (params.scale_layout == MXK_SCALE_LAYOUT_PLAIN) zero_nan_blocks(&codes, &scales);
        break;
    default:
        if (number(attrs, "tensor_scale")) global = load(file, one_case, "g");
        params.global_scale = &global;
    }

    mxk_tensor inferred_codes, inferred_scales;
    assert_ok(mxk_mx_quantize_infer(&x, &params, &inferred_codes, &inferred_scales));
    assert_int_equal(mxk_nbytes(&inferred_codes), mxk_nbytes(&codes));
    assert_int_equal(inferred_scales.rank, scales.rank);
    assert_memory_equal(inferred_scales.shape, scales.shape, (size_t)scales.rank * sizeof(int64_t));
    expect_quantized(&x, &params, codes.data, scales.data);

    /* This is what makes the oracle of the other tests trustworthy. */
    uint8_t *oracle_codes = guarded(mxk_numel(&x)), *oracle_scales = guarded(mxk_numel(&scales));
    oracle_quantize(&x, &params, (float)oracle_load(MXK_F32, global.data, 0), oracle_codes,
                    oracle_scales);
    assert_bytes(oracle_codes, codes.data, mxk_numel(&codes), "the oracle's codes");
    assert_bytes(oracle_scales, scales.data, mxk_numel(&scales), "the oracle's scales");
}

TEST(cann) { check_each_case("mx_cann.safetensors", 312, check_case); }
TEST(torchao) { check_each_case("mx_torchao.safetensors", 175, check_case); }

TEST_MAIN(RUN(cann), RUN(torchao))
