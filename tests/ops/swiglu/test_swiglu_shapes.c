/* SwiGLU on every tier, view and schedule. tests/python/test_swiglu.py holds its values to float64.
 */
#include <fenv.h>

#include "support/mx_checks.h"
#include "support/views.h"

enum { ROUNDS = 400 };

static void assert_same(const mxk_tensor *got, const mxk_tensor *expected, const char *what) {
    assert_bytes(got->data, expected->data, (int64_t)mxk_nbytes(got), what);
}

/* The usual one has SiLU, and rows of whole blocks. */
static mxk_tensor random_call(mxk_swiglu_params *params, bool is_usual) {
    static const int sizes[] = {4, 12, 64, 68, 132, 1100, 4112, 9000};
    const int rank = random_between(1, 3);
    const int64_t most = random_below(20) ? 40000 : 700000;
    *params = (mxk_swiglu_params)MXK_SWIGLU_PARAMS;
    params->activation = is_usual ? MXK_ACTIVATION_SILU : (mxk_activation)random_below(3);
    params->split_axis = random_below(2) ? -1 : random_below(rank);
    params->interleaved = random_below(2), params->gate_first = random_below(2);
    if (random_below(2)) params->limit = 7, params->bias = 1;
    for (;;) {
        int64_t shape[] = {RANDOM_OF(sizes), RANDOM_OF(sizes), RANDOM_OF(sizes)};
        if (is_usual) shape[rank - 1] += -shape[rank - 1] & 63;
        const mxk_tensor x = mxk_contiguous(NULL, RANDOM_OF(float_dtypes), rank, shape);
        if (mxk_numel(&x) < most) return x;
    }
}

/* In scratch of just the size that it asks for, under a floating-point mode that is not its own. */
static mxk_tensor run(mxk_context context, const mxk_tensor *x, mxk_swiglu_params params,
                      mxk_tensor *scales) {
    mxk_tensor out;
    assert_ok(mxk_swiglu_infer(x, &params, &out, scales));
    allocate(&out);
    if (scales) allocate(scales), params.scales = scales;
    assert_ok(mxk_swiglu_scratch(&context, x, &params, &out, &context.scratch_bytes));
    context.scratch = context.scratch_bytes ? guarded((int64_t)context.scratch_bytes) : NULL;
    upset_floating_point();
    const mxk_status status = mxk_swiglu(&context, x, &params, &out);
    fesetenv(FE_DFL_ENV);
    assert_ok(status);
    return out;
}

TEST(forward_gives_the_bytes_of_its_parts) {
    for (int round = 0; round < ROUNDS; round++, free_guarded()) {
        mxk_swiglu_params params;
        mxk_tensor global, codes, scales, dense = random_call(&params, round % 2);
        const mxk_tensor x = random_view(&dense, random_values);
        const mxk_tensor y = run(reference_context(), &dense, params, NULL);
        mxk_mx_params mx = (round % 2 ? usual_mx_call : random_mx_call)(&global);
        mx.axis = x.rank > 1 && random_below(2) ? -2 : -1;
        assert_ok(mxk_mx_quantize_infer(&y, &mx, &codes, &scales));
        allocate(&codes), allocate(&scales);
        const mxk_context plain = reference_context();
        assert_ok(mxk_mx_quantize(&plain, &y, &mx, &codes, &scales));
        mxk_mx_params unscaled = mx;
        unscaled.scale_layout = MXK_SCALE_LAYOUT_PLAIN;
        mxk_tensor faked = y;
        allocate(&faked);
        assert_ok(mxk_mx_fake_quantize(&plain, &y, &unscaled, &faked));
        const mxk_static_quant_params quant = random_static_params();
        mxk_swiglu_params to_mx = params, to_static = params, to_fake = params;
        to_fake.mx_quant = &unscaled, to_fake.fake_quantize = 1;
        to_mx.mx_quant = &mx, to_static.static_quant = &quant;
        const mxk_tensor static_codes = run(reference_context(), &dense, to_static, NULL);
        FOR_EACH_TIER (context) {
            const char *what = describe_mx(context.max_isa, &y, &mx);
            schedule_at_random(&context);
            mxk_tensor own_scales, got = run(context, &x, params, NULL);
            assert_same(&got, &y, what);
            got = run(context, &x, to_static, NULL);
            assert_same(&got, &static_codes, what);
            got = run(context, &x, to_fake, NULL);
            assert_same(&got, &faked, what);
            got = run(context, &x, to_mx, &own_scales);
            assert_same(&got, &codes, what);
            assert_same(&own_scales, &scales, what);
        }
    }
}

TEST(backward_is_the_same_everywhere) {
    for (int round = 0; round < ROUNDS; round++, free_guarded()) {
        mxk_swiglu_params params;
        mxk_tensor dense_grad, dense = random_call(&params, round % 2), expected = dense;
        assert_ok(mxk_swiglu_infer(&dense, &params, &dense_grad, NULL));
        const mxk_tensor x = random_view(&dense, random_values);
        const mxk_tensor out_grad = random_view(&dense_grad, random_values);
        const mxk_context plain = reference_context();
        allocate(&expected);
        assert_ok(mxk_swiglu_grad(&plain, &dense, &dense_grad, &params, &expected, NULL));
        FOR_EACH_TIER (context) {
            mxk_tensor got = expected;
            allocate(&got);
            schedule_at_random(&context);
            assert_ok(mxk_swiglu_grad(&context, &x, &out_grad, &params, &got, NULL));
            assert_same(&got, &expected, "a gradient");
        }
    }
}

TEST(each_operand_has_its_gradient) {
    float values[4] = {0};
    const mxk_tensor x = mxk_vector(values, MXK_F32, 2), g = mxk_vector(values, MXK_F32, 1),
                     grad = mxk_vector(values + 2, MXK_F32, 2);
    mxk_swiglu_params params = MXK_SWIGLU_PARAMS;
    assert_int_equal(mxk_swiglu_grad(NULL, &x, &g, &params, &grad, &grad), MXK_ERROR_VALUE);
    params.up = &x;
    assert_int_equal(mxk_swiglu_grad(NULL, &x, &x, &params, &grad, NULL), MXK_ERROR_NULL);
}

TEST_MAIN(RUN(forward_gives_the_bytes_of_its_parts), RUN(backward_is_the_same_everywhere),
          RUN(each_operand_has_its_gradient))
