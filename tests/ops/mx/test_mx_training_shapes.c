/* Fake quantisation, and the options for training, on every tier, view and schedule.
 * tests/python/test_mx_training.py holds the options' bytes to a NumPy model. */
#include <math.h>

#include "formats/element.h"
#include "support/mx_checks.h"
#include "support/views.h"

enum { ROUNDS = 600 };

static bool searches(const mxk_mx_params *params) {
    return params->scale_rule >= MXK_SCALE_NVFP4_MSE;
}

static void add_training_options(mxk_mx_params *params) {
    if (!searches(params) && random_below(2)) params->rounding = MXK_ROUNDING_STOCHASTIC;
    params->seed = (uint64_t)random_bits() << 32 | random_bits();
    params->hadamard_signs = (int32_t)(random_bits() & 0xFFFF);
    params->square_tiles = !searches(params) && params->block_size <= 32 && random_below(3) == 0;
    params->hadamard = !params->square_tiles && random_below(2);
}

/* The sizes cross those at which the driver changes ways. */
static mxk_tensor random_shape(mxk_mx_params *params, bool is_usual) {
    static const int sizes[] = {1, 3, 16, 31, 48, 64, 65, 130, 304, 512, 1100, 4112, 9000};
    const int rank = random_between(params->square_tiles ? 2 : 1, 3);
    const int64_t most = random_below(30) ? 30000 : 400000;
    params->axis = -1 - random_below(params->square_tiles ? 2 : rank);
    for (;;) {
        int64_t shape[] = {RANDOM_OF(sizes), RANDOM_OF(sizes), RANDOM_OF(sizes)};
        if (params->hadamard) shape[rank + params->axis] += -shape[rank + params->axis] & 15;
        if (mxk_dtype_bits(params->element) == 4) shape[rank - 1] += shape[rank - 1] % 2;
        if (is_usual) shape[rank - 1] += -shape[rank - 1] & 31;
        const mxk_tensor x = mxk_contiguous(NULL, RANDOM_OF(float_dtypes), rank, shape);
        if (mxk_numel(&x) < most) return x;
    }
}

static void quantize(const mxk_context *context, const mxk_tensor *x, const mxk_mx_params *params,
                     mxk_tensor *data, mxk_tensor *scales) {
    assert_ok(mxk_mx_quantize_infer(x, params, data, scales));
    allocate(data), allocate(scales);
    assert_ok(mxk_mx_quantize(context, x, params, data, scales));
}

static void assert_same(const mxk_tensor *got, const mxk_tensor *expected, const char *what) {
    assert_bytes(got->data, expected->data, (int64_t)mxk_nbytes(got), what);
}

/* What the oracle decodes from scalar's codes is what each tier's one pass must give. */
static void check_call(bool trains) {
    mxk_tensor global, used = mxk_vector(guarded(4), MXK_F32, 1), codes[2], scales[2];
    const bool is_usual = random_below(2);
    mxk_mx_params params = (is_usual ? usual_mx_call : random_mx_call)(&global);
    if (trains) add_training_options(&params);
    if (params.global_scale) params.global_scale_out = &used;
    if (params.global_scale && random_below(2)) params.global_scale = NULL;
    mxk_tensor dense = random_shape(&params, is_usual), decoded = dense, out = dense;
    const mxk_tensor x = random_view(&dense, random_values);
    const mxk_context plain = reference_context();
    quantize(&plain, &dense, &params, &codes[0], &scales[0]);
    allocate(&decoded), allocate(&out);
    oracle_dequantize(codes[0].data, scales[0].data, &params,
                      params.global_scale_out ? (float)oracle_load(MXK_F32, used.data, 0) : 1,
                      &decoded);

    mxk_mx_params fake = params;
    fake.scale_layout = MXK_SCALE_LAYOUT_PLAIN, fake.global_scale_out = NULL;
    FOR_EACH_TIER (context) {
        const char *what = describe_mx(context.max_isa, &x, &params);
        schedule_at_random(&context);
        quantize(&context, &x, &params, &codes[1], &scales[1]);
        assert_same(&codes[1], &codes[0], what);
        assert_same(&scales[1], &scales[0], what);
        const bool in_place = random_below(2);
        memset(out.data, UNWRITTEN, mxk_nbytes(&out));
        if (in_place) copy_view(&dense, &out);
        assert_ok(mxk_mx_fake_quantize(&context, in_place ? &out : &x, &fake, &out));
        assert_same(&out, &decoded, what);
    }
    free_guarded();
}

TEST(fake_quantisation_is_its_two_calls) {
    for (int round = 0; round < ROUNDS; round++) check_call(false);
}

TEST(the_options_show_no_tier_view_or_schedule) {
    for (int round = 0; round < ROUNDS; round++) check_call(true);
}

TEST(a_norms_fake_result_is_that_of_its_plain_one) {
    static const int64_t widths[] = {2, 30, 96, 130, 576, 4096, 20002};
    for (int round = 0; round < ROUNDS / 6; round++, free_guarded()) {
        mxk_tensor global;
        mxk_mx_params mx = random_mx_call(&global);
        mx.scale_layout = MXK_SCALE_LAYOUT_PLAIN;
        const int64_t width = RANDOM_OF(widths);
        mxk_tensor dense = mxk_matrix(NULL, RANDOM_OF(float_dtypes),
                                      random_between(1, 2 + 30000 / (int)width), width);
        mxk_tensor expected = dense, out = dense;
        const mxk_tensor x = random_view(&dense, random_values);
        allocate(&expected), allocate(&out);
        mxk_norm_params params = MXK_NORM_PARAMS(1e-6F);
        norm_fn *norm = random_below(2) ? mxk_rms_norm : mxk_layer_norm;
        assert_ok(norm(NULL, &x, &params, &expected));
        const mxk_context plain = reference_context();
        assert_ok(mxk_mx_fake_quantize(&plain, &expected, &mx, &expected));
        params.mx_quant = &mx, params.fake_quantize = 1;
        FOR_EACH_TIER (context) {
            schedule_at_random(&context);
            copy_view(&dense, &out);
            assert_ok(norm(&context, random_below(2) ? &out : &x, &params, &out));
            assert_same(&out, &expected, describe_mx(context.max_isa, &x, &mx));
        }
    }
}

/* Over all of the noise, a magnitude goes up as often as it is far along to the next value. */
TEST(the_exact_counts) {
    for (const mxk_element *e = mxk_elements; e < mxk_elements + MXK_ELEMENT_COUNT; e++) {
        for (int trial = 0; trial < 12; trial++) {
            const int code = trial < 2 ? trial * (e->top - 1) : random_below(e->top);
            const int expected = trial == 2 ? 0 : random_below(1 << 16);
            const float low = mxk_decode(e, (uint8_t)code),
                        high = mxk_decode(e, (uint8_t)(code + 1));
            const float value = low + (high - low) * ldexpf((float)expected, -16);
            int ups = 0;
            for (int noise = 0; noise <= UINT16_MAX; noise++) {
                const int got = mxk_encode_stochastic(e, value, (uint16_t)noise);
                if (got != code && got != code + 1) FAIL("%g became code %d", (double)value, got);
                ups += got - code;
            }
            assert_int_equal(ups, expected);
        }
        assert_int_equal(mxk_encode_stochastic(e, 1.1F * e->max, UINT16_MAX), e->top);
    }
}

TEST(a_seed_by_name_keeps_all_its_bits) {
    float values[64], direct[64], named[64];
    for (int i = 0; i < 64; i++) values[i] = 4.9F;
    const mxk_tensor x = mxk_vector(values, MXK_F32, 64), first = mxk_vector(direct, MXK_F32, 64);
    mxk_tensor second = mxk_vector(named, MXK_F32, 64);
    mxk_mx_params params = MXK_MX_PARAMS(MXK_E2M1);
    params.rounding = MXK_ROUNDING_STOCHASTIC, params.seed = UINT64_MAX - 2;
    assert_ok(mxk_mx_fake_quantize(NULL, &x, &params, &first));
    assert_ok(call_by_name(NULL, "mx_fake_quantize",
                           ARGS(IN("x", &x), OUT("out", &second), STRING("format", "mxfp4"),
                                STRING("rounding", "stochastic"), INT("seed", -3))));
    assert_bytes(named, direct, sizeof named, "by name");
}

TEST_MAIN(RUN(fake_quantisation_is_its_two_calls), RUN(the_options_show_no_tier_view_or_schedule),
          RUN(a_norms_fake_result_is_that_of_its_plain_one), RUN(the_exact_counts),
          RUN(a_seed_by_name_keeps_all_its_bits))
