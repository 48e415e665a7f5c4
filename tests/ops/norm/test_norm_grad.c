/* The norms' backward pass. tests/oracles holds it to PyTorch's autograd in f64. */
#include <math.h>

#include "support/oracle.h"
#include "support/schedulers.h"
#include "support/views.h"

enum { H, OUT_GRAD, RESIDUAL_OUT_GRAD, WEIGHT, INV_STD, MEAN, INPUTS };
enum { X_GRAD, RESIDUAL_GRAD, BIAS_GRAD, WEIGHT_GRAD, NORM_BIAS_GRAD, OUTPUTS };

static mxk_tensor values(const float *numbers, int rank, const int64_t *shape) {
    return mxk_contiguous((void *)numbers, MXK_F32, rank, shape);
}

static void assert_floats(const float *got, const float *expected) {
    for (int i = 0; i < 4; i++)
        if (got[i] != expected[i]) FAIL("%d is %g, not %g", i, (double)got[i], (double)expected[i]);
}

/* Worked by hand: the row has a mean of 0 and a variance of 1. */
TEST(a_small_row) {
    const int64_t four[] = {4};
    float x_grad[4] = {0}, weight_grad[4] = {0};
    const mxk_tensor h = values((float[]){1, -1, 1, -1}, 1, four),
                     out_grad = values((float[]){1, 1, 0, 0}, 1, four),
                     weight = values((float[]){1, 2, 3, 4}, 1, four),
                     mean = values((float[]){0}, 0, four), inv_std = values((float[]){1}, 0, four),
                     dx = values(x_grad, 1, four), dw = values(weight_grad, 1, four);
    mxk_norm_grad_params params = MXK_NORM_GRAD_PARAMS;
    params.weight = &weight, params.inv_std = &inv_std, params.weight_grad = &dw;
    assert_ok(mxk_rms_norm_grad(NULL, &h, &out_grad, &params, &dx));
    assert_floats(x_grad, (float[]){1.25F, 1.75F, 0.25F, -0.25F});
    assert_floats(weight_grad, (float[]){1, -1, 0, 0});
    assert_int_equal(mxk_layer_norm_grad(NULL, &h, &out_grad, &params, &dx), MXK_ERROR_NULL);
    params.mean = &mean;
    assert_ok(mxk_layer_norm_grad(NULL, &h, &out_grad, &params, &dx));
    assert_floats(x_grad, (float[]){0.5F, 1, -0.5F, -1});
    assert_floats(weight_grad, (float[]){1, -1, 0, 0});

    assert_int_equal(mxk_rms_norm_grad(NULL, &h, &out_grad, &params, &dx), MXK_ERROR_VALUE);
    assert_int_equal(mxk_layer_norm_grad(NULL, &h, &mean, &params, &dx), MXK_ERROR_SHAPE);
    assert_int_equal(mxk_layer_norm_grad(NULL, &h, &out_grad, &params, &dw), MXK_ERROR_OVERLAP);
    params.inv_std = &h;
    assert_int_equal(mxk_layer_norm_grad(NULL, &h, &out_grad, &params, &dx), MXK_ERROR_SHAPE);
}

static void ordinary_values(mxk_dtype dtype, void *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        oracle_store(dtype, elements, i, random_between(-4000, 4000) / 1000.0);
}

/* Each bit of `present` is an operand that may be left out. */
static void run(mxk_context context, const mxk_tensor *inputs, uint32_t present, mxk_tensor *out) {
    const mxk_tensor *h = &inputs[H];
    for (int i = 0; i < OUTPUTS; i++) {
        out[i] = i <= RESIDUAL_GRAD ? mxk_contiguous(NULL, h->dtype, h->rank, h->shape)
                                    : mxk_vector(NULL, MXK_F32, h->shape[2] * h->shape[3]);
        allocate(&out[i]);
    }
    mxk_norm_grad_params params = MXK_NORM_GRAD_PARAMS;
    params.begin_axis = 2, params.residual_alpha = -0.7F, params.inv_std = &inputs[INV_STD];
    const mxk_tensor **const fields[] = {
        &params.mean,      &params.weight,      &params.residual_out_grad, &params.residual_grad,
        &params.bias_grad, &params.weight_grad, &params.norm_bias_grad};
    const mxk_tensor *const given[] = {
        &inputs[MEAN],   &inputs[WEIGHT],   &inputs[RESIDUAL_OUT_GRAD], &out[RESIDUAL_GRAD],
        &out[BIAS_GRAD], &out[WEIGHT_GRAD], &out[NORM_BIAS_GRAD]};
    for (int i = 0; i < COUNT(fields); i++) *fields[i] = present >> i & 1 ? given[i] : NULL;
    assert_ok((params.mean ? mxk_layer_norm_grad_scratch : mxk_rms_norm_grad_scratch)(
        &context, h, &inputs[OUT_GRAD], &params, out, &context.scratch_bytes));
    context.scratch = guarded((int64_t)context.scratch_bytes);
    assert_ok((params.mean ? mxk_layer_norm_grad
                           : mxk_rms_norm_grad)(&context, h, &inputs[OUT_GRAD], &params, out));
}

/* One time in three, the call is the usual one of a transformer's RMSNorm. */
static uint32_t random_operands(void) {
    enum { WEIGHT_AND_ITS_GRAD = 2 | 32, ONWARD = 4 };
    return random_below(3) ? random_bits() : WEIGHT_AND_ITS_GRAD | (random_bits() & ONWARD);
}

TEST(every_tier_schedule_and_stride_gives_the_same_bytes) {
    static const int64_t widths[] = {0, 1, 7, 16, 40, 64, 300, 1100, 4200};
    for (int trial = 0; trial < 80; trial++) {
        const int64_t width = RANDOM_OF(widths);
        const int64_t shape[] = {random_below(4), random_between(1, width > 300 ? 7 : 70), 2,
                                 width};
        const mxk_dtype dtype = RANDOM_OF(float_dtypes);
        mxk_tensor dense[INPUTS], strided[INPUTS], expected[OUTPUTS], got[OUTPUTS];
        bool is_ordinary = true;
        for (int i = 0; i < INPUTS; i++) {
            const bool is_hard = random_below(24) == 0;
            is_ordinary &= !is_hard;
            dense[i] = i < WEIGHT ? mxk_contiguous(NULL, dtype, 4, shape)
                       : i == WEIGHT
                           ? mxk_contiguous(NULL, random_below(2) ? dtype : MXK_F32, 2, shape + 2)
                           : mxk_contiguous(NULL, MXK_F32, 2, shape);
            strided[i] = random_view(&dense[i], is_hard ? random_values : ordinary_values);
        }
        const uint32_t present = random_operands();
        run(reference_context(), dense, present, expected);
        if (tests_a_plugin()) { /* which is close to the CPU, and then sets the bytes */
            run((mxk_context)MXK_CONTEXT, dense, present, got);
            for (int i = 0; is_ordinary && i < OUTPUTS; i++)
                assert_close(&got[i], &expected[i], 1e-5, "a gradient");
            memcpy(expected, got, sizeof got);
        }
        FOR_EACH_TIER (context) {
            schedule_at_random(&context);
            run(context, strided, present, got);
            for (int i = 0; i < OUTPUTS; i++)
                assert_bytes(got[i].data, expected[i].data, (int64_t)mxk_nbytes(&got[i]),
                             "a gradient");
        }
        free_guarded();
    }
}

TEST_MAIN(RUN(a_small_row), RUN(every_tier_schedule_and_stride_gives_the_same_bytes))
