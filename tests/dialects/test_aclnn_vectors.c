/* CANN's reference outputs, through each version of its interface that can express them. */
#include "support/aclnn_call.h"
#include "support/vectors.h"

static int calls_by_version[4];

static operand operand_like(const mxk_tensor *view, aclDataType dtype, void *data) {
    operand made = {
        .data = data, .dtype = dtype, .rank = (uint64_t)view->rank, .format = ACL_FORMAT_ND};
    memcpy(made.shape, view->shape, sizeof view->shape);
    return made;
}

static void check_case(const input_shard *file, json_object *one_case) {
    static const aclDataType floats[] = {
        [MXK_F32] = ACL_FLOAT, [MXK_F16] = ACL_FLOAT16, [MXK_BF16] = ACL_BF16};
    json_object *attrs = field(one_case, "attrs");
    const mxk_tensor x = load(file, one_case, "x"), y = load(file, one_case, "y"),
                     scale = load(file, one_case, "scale");
    aclnn_call c = {
        .x = operand_like(&x, floats[x.dtype], x.data),
        .axis = number(attrs, "axis"),
        .round_mode = text(attrs, "round_mode"),
        .dst_type = number(attrs, "dst_type"),
        .blocksize = number(attrs, "blocksize"),
        .scale_alg = number(attrs, "scale_alg"),
        .dst_type_max = json_object_get_double(field(attrs, "dst_type_max")),
        .max_low_bound = json_object_get_double(field(attrs, "max_low_bound")),
    };
    const int oldest = c.max_low_bound != 0 || c.scale_alg == 3  ? 3
                       : c.dst_type_max != 0 || c.scale_alg == 2 ? 2
                                                                 : 1;
    for (c.version = oldest; c.version <= 3; calls_by_version[c.version++]++) {
        c.y = operand_like(&x, (aclDataType)c.dst_type, guarded(mxk_numel(&y)));
        c.mxscale = operand_like(&scale, c.scale_alg == 3 ? ACL_FLOAT8_E4M3FN : ACL_FLOAT8_E8M0,
                                 guarded(mxk_numel(&scale)));
        if (both_phases(&c)) FAIL("%s: %s", text(one_case, "name"), aclGetRecentErrMsg());
        assert_bytes(c.y.data, y.data, mxk_numel(&y), text(one_case, "name"));
        assert_bytes(c.mxscale.data, scale.data, mxk_numel(&scale), text(one_case, "name"));
    }
}

TEST(cann) {
    check_each_case("mx_cann.safetensors", 312, check_case);
    assert_true(calls_by_version[1] > 0 && calls_by_version[2] > calls_by_version[1]);
    assert_int_equal(calls_by_version[3], 312);
}

TEST_MAIN(RUN(cann))
