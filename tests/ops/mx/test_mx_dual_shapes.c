/* Two axes and groups, on every tier, view and schedule, against mxk_mx_quantize on each part. */
#include "support/mx_checks.h"
#include "support/views.h"

enum { ROUNDS = 300, MOST_GROUPS = 5 };

typedef struct result {
    mxk_tensor data, scales;
} result;

static void allocate_result(result *r) { allocate(&r->data), allocate(&r->scales); }

static result quantized(const mxk_tensor *x, mxk_mx_params params, int axis) {
    result r;
    params.axis = axis;
    assert_ok(mxk_mx_quantize_infer(x, &params, &r.data, &r.scales));
    allocate_result(&r);
    const mxk_context plain = reference_context();
    assert_ok(mxk_mx_quantize(&plain, x, &params, &r.data, &r.scales));
    return r;
}

static void assert_same(const result *got, const result *expected, const char *what) {
    assert_int_equal(mxk_nbytes(&got->scales), mxk_nbytes(&expected->scales));
    assert_bytes(got->data.data, expected->data.data, (int64_t)mxk_nbytes(&got->data), what);
    assert_bytes(got->scales.data, expected->scales.data, (int64_t)mxk_nbytes(&got->scales), what);
}

/* The sizes cross those of a strip, and of a thread's share. */
static mxk_tensor random_shape(const mxk_mx_params *params, int rank, bool is_usual) {
    static const int sizes[] = {1, 3, 31, 64, 65, 130, 512, 1100, 4112};
    const int64_t most = random_below(10) ? 80000 : 700000;
    for (;;) {
        int64_t shape[] = {RANDOM_OF(sizes), RANDOM_OF(sizes), RANDOM_OF(sizes)};
        if (mxk_dtype_bits(params->element) == 4) shape[rank - 1] += shape[rank - 1] % 2;
        if (is_usual) shape[rank - 1] += -shape[rank - 1] & 31;
        const mxk_tensor x = mxk_contiguous(NULL, RANDOM_OF(float_dtypes), rank, shape);
        if (mxk_numel(&x) < most) return x;
    }
}

TEST(both_axes) {
    for (int round = 0; round < ROUNDS; round++, free_guarded()) {
        mxk_tensor global;
        const bool is_usual = round % 2;
        mxk_mx_params params = (is_usual ? usual_mx_call : random_mx_call)(&global);
        params.axis = -1;
        params.square_tiles =
            params.scale_rule < MXK_SCALE_NVFP4_MSE && params.block_size <= 32 && !random_below(4);
        mxk_tensor dense = random_shape(&params, random_between(2, 3), is_usual);
        const mxk_tensor x = random_view(&dense, random_values);
        const result along = quantized(&dense, params, -1), down = quantized(&dense, params, -2);
        FOR_EACH_TIER (context) {
            result rows, columns;
            schedule_at_random(&context);
            assert_ok(mxk_mx_quantize_dual_infer(&x, NULL, &params, &rows.data, &rows.scales,
                                                 &columns.scales));
            columns.data = rows.data;
            allocate_result(&rows), allocate_result(&columns);
            assert_ok(mxk_mx_quantize_dual(&context, &x, NULL, &params, &rows.data, &rows.scales,
                                           &columns.data, &columns.scales));
            assert_same(&rows, &along, describe_mx(context.max_isa, &x, &params));
            assert_same(&columns, &down, describe_mx(context.max_isa, &x, &params));
        }
    }
}

/* As mxkit/mx_dual.h lays them out. */
static result group_by_group(const mxk_tensor *x, const int32_t *ends, int count,
                             const mxk_mx_params *params) {
    const int64_t pair = params->scale_layout == MXK_SCALE_LAYOUT_PAIRED ? 2 : 1;
    const int64_t unit = pair * params->block_size, width = x->shape[1];
    result whole = {mxk_matrix(NULL, params->element, x->shape[0], width),
                    mxk_matrix(NULL, MXK_U8, x->shape[0] / unit + count, width * pair)};
    allocate_result(&whole);
    memset(whole.scales.data, 0, mxk_nbytes(&whole.scales));
    for (int64_t j = 0, top = 0; j < count; top = ends[j++]) {
        if (ends[j] == top) continue;
        const mxk_tensor part =
            mxk_matrix((uint8_t *)x->data + top * width * mxk_dtype_bits(x->dtype) / 8, x->dtype,
                       ends[j] - top, width);
        const result own = quantized(&part, *params, 0);
        memcpy((uint8_t *)whole.data.data + top * width * mxk_dtype_bits(params->element) / 8,
               own.data.data, mxk_nbytes(&own.data));
        memcpy((uint8_t *)whole.scales.data + (top / unit + j) * width * pair, own.scales.data,
               mxk_nbytes(&own.scales));
    }
    return whole;
}

TEST(groups) {
    for (int round = 0; round < ROUNDS; round++, free_guarded()) {
        mxk_tensor global;
        const bool is_usual = round % 2;
        mxk_mx_params params = (is_usual ? usual_mx_call : random_mx_call)(&global);
        params.axis = 0;
        params.scale_layout = (mxk_scale_layout)random_below(2);
        mxk_tensor dense = random_shape(&params, 2, is_usual);
        /* CANN's DynamicMxQuant compares such peaks in other ways, by the shape. */
        if (params.scale_rule == MXK_SCALE_CANN_ALG2) dense.dtype = MXK_BF16;
        const mxk_tensor x = random_view(&dense, random_values);
        int32_t each[MOST_GROUPS];
        const int count = random_between(1, MOST_GROUPS);
        each[count - 1] = (int32_t)x.shape[0];
        for (int j = count - 1; j > 0; j--) each[j - 1] = random_between(0, each[j]);
        const mxk_tensor ends = mxk_vector(each, MXK_I32, count);
        const result expected = group_by_group(&dense, each, count, &params);
        FOR_EACH_TIER (context) {
            result got;
            schedule_at_random(&context);
            assert_ok(mxk_mx_quantize_groups_infer(&x, &ends, &params, &got.data, &got.scales));
            allocate_result(&got);
            assert_ok(mxk_mx_quantize_groups(&context, &x, &ends, &params, &got.data, &got.scales));
            assert_same(&got, &expected, describe_mx(context.max_isa, &x, &params));
        }
    }
}

TEST(what_only_a_direct_call_can_get_wrong) {
    static float values[4][32];
    const mxk_tensor x = mxk_matrix(values, MXK_F32, 4, 32),
                     ends = mxk_vector((int32_t[]){4}, MXK_I32, 1);
    mxk_mx_params params = MXK_MX_PARAMS(MXK_E4M3);
    mxk_tensor data, scales, columns;
    assert_int_equal(mxk_mx_quantize_groups_infer(&x, &ends, &params, &data, &scales),
                     MXK_ERROR_VALUE);
    assert_ok(mxk_mx_quantize_dual_infer(&x, NULL, &params, &data, &scales, &columns));
    allocate(&data), allocate(&scales), allocate(&columns);
    assert_int_equal(mxk_mx_quantize_dual(NULL, &x, NULL, &params, &data, &scales, NULL, &columns),
                     MXK_ERROR_NULL);
    params.axis = 0;
    assert_int_equal(mxk_mx_quantize_groups_infer(&x, NULL, &params, &data, &scales),
                     MXK_ERROR_NULL);
    assert_int_equal(mxk_mx_quantize_dual_infer(&x, NULL, &params, &data, &scales, &columns),
                     MXK_ERROR_VALUE);
}

TEST_MAIN(RUN(both_axes), RUN(groups), RUN(what_only_a_direct_call_can_get_wrong))
