/* The backward passes of puts, takes and broadcasting: worked examples, and then the same bytes
 * from every tier, view and schedule. tests/oracles holds them to PyTorch's autograd. */
#include <math.h>

#include <mxkit/mxkit.h>

#include "formats/reduce.h"
#include "support/index_checks.h"

static const mxk_dtype real_dtypes[] = {MXK_F64, MXK_F32, MXK_F16, MXK_BF16};

/* One element, two updates, and a gradient of 12. */
typedef struct example {
    const char *op, *reduce;
    int include_self;
    float arr, values[2], arr_grad, values_grad[2];
} example;

enum { WHOLE_ROW = 40 };

/* In each of `width` columns, which share their indices. Whole rows have loops of their own. */
static void check_example(const example *e, int width) {
    const bool is_torch = *e->op == 't';
    const float given[] = {e->arr, e->values[0], e->values[1], 12};
    float inputs[4][WHOLE_ROW], got[3 * WHOLE_ROW];
    for (int i = 0; i < 4 * WHOLE_ROW; i++)
        inputs[i / WHOLE_ROW][i % WHOLE_ROW] = given[i / WHOLE_ROW];
    const mxk_tensor arr = mxk_matrix(inputs[0], MXK_F32, 1, width),
                     out_grad = mxk_matrix(inputs[3], MXK_F32, 1, width);
    mxk_tensor values = mxk_matrix(inputs[1], MXK_F32, 2, width),
               indices = mxk_matrix((int32_t[]){0, 0}, MXK_I32, 2, width),
               arr_grad = mxk_matrix(got, MXK_F32, 1, width),
               values_grad = mxk_matrix(got + width, MXK_F32, 2, width);
    values.strides[0] = WHOLE_ROW;
    indices.strides[0] = 1, indices.strides[1] = 0;
    const mxk_arg args[] = {IN(is_torch ? "self" : "arr", &arr),
                            IN(is_torch ? "index" : "indices", &indices),
                            IN(is_torch ? "src" : "values", &values),
                            INT(is_torch ? "dim" : "axis", 0),
                            IN("out_grad", &out_grad),
                            OUT("arr_grad", &arr_grad),
                            OUT("values_grad", &values_grad),
                            STRING("reduce", e->reduce),
                            INT("include_self", e->include_self)};
    assert_ok(call_by_name(NULL, e->op, args, COUNT(args) - (e->reduce ? 0 : 2)));
    const float expected[] = {e->arr_grad, e->values_grad[0], e->values_grad[1]};
    for (int i = 0; i < 3 * width; i++)
        assert_bytes(&got[i], &expected[i / width], sizeof *got, e->op);
}

TEST(worked_examples) {
    static const char ours[] = "put_along_axis_grad", paddle[] = "paddle.put_along_axis_grad",
                      torch[] = "torch.scatter_reduce_grad";
    const example examples[] = {
        {ours, "assign", 1, 2, {3, 5}, 0, {0, 12}},
        {paddle, "assign", 1, 2, {3, 5}, 0, {0, 12}},
        {"torch.scatter_grad", NULL, 1, 2, {3, 5}, 0, {12, 12}},
        {ours, "add", 1, 2, {3, 5}, 12, {12, 12}},
        {ours, "add", 0, 2, {3, 5}, 0, {12, 12}},
        {ours, "mean", 1, 2, {3, 5}, 4, {4, 4}},
        {ours, "mean", 0, 2, {3, 5}, 0, {6, 6}},
        {ours, "mul", 1, 2, {3, 5}, 180, {120, 72}},
        {ours, "mul", 0, 2, {3, 5}, 0, {60, 36}},
        {paddle, "mul", 1, 2, {0, 5}, 0, {120, 0}},
        {paddle, "mul", 1, 0, {3, 5}, 180, {0, 0}},
        {paddle, "mul", 1, 2, {0, 0}, 0, {0, 0}},
        {ours, "amax", 1, 3, {3, 3}, 4, {4, 4}},
        {ours, "amin", 0, 3, {3, 3}, 0, {6, 6}},
        {paddle, "amin", 0, 3, {3, 3}, 0, {4, 4}},
        {torch, "amax", 0, 3, {3, 3}, 0, {4, 4}},
        {ours, "amax", 1, 1, {3, 3}, 0, {6, 6}},
        {ours, "amin", 1, 1, {3, 3}, 12, {0, 0}},
        {ours, "amax", 1, 2, {NAN, 5}, 0, {12, 0}},
        {paddle, "amax", 1, 2, {NAN, 5}, 0, {0, 12}},
        {torch, "amax", 1, 2, {NAN, 5}, NAN, {NAN, NAN}},
    };
    for (int i = 0; i < COUNT(examples); i++)
        check_example(&examples[i], 1), check_example(&examples[i], WHOLE_ROW);
}

TEST(paddles_list_takes_an_absent_gradient) {
    float got[5];
    const float ones[] = {1, 1, 1, 1, 1, 1};
    const mxk_tensor inputs[] = {mxk_matrix(ones, MXK_F32, 2, 1), mxk_vector(ones, MXK_F32, 3)};
    mxk_tensor out_grads[] = {mxk_matrix(ones, MXK_F32, 2, 3), mxk_matrix(ones, MXK_F32, 2, 3)};
    mxk_tensor grads[] = {mxk_matrix(got, MXK_F32, 2, 1), mxk_vector(got + 2, MXK_F32, 3)};
    const mxk_arg args[] = {mxk_arg_inputs("input", inputs, 2),
                            mxk_arg_inputs("out_grad", out_grads, 2),
                            mxk_arg_outputs("input_grad", grads, 2)};
    assert_ok(call_by_plan(NULL, "paddle.broadcast_tensors_grad", args, COUNT(args)));
    assert_bytes(got, (float[]){3, 3, 2, 2, 2}, sizeof got, "both");
    out_grads[0] = (mxk_tensor)MXK_NO_TENSOR;
    assert_ok(mxk_call(NULL, "paddle.broadcast_tensors_grad", args, COUNT(args)));
    assert_bytes(got, (float[]){0, 0, 2, 2, 2}, sizeof got, "the second alone");
}

TEST(paddles_rms_norm) {
    float got[8];
    const mxk_tensor x = mxk_matrix((float[]){1, -1, 1, -1}, MXK_F32, 1, 4),
                     out_grad = mxk_matrix((float[]){1, 1, 0, 0}, MXK_F32, 1, 4),
                     weight = mxk_vector((float[]){1, 2, 3, 4}, MXK_F32, 4),
                     inv_var = mxk_vector((float[]){1}, MXK_F32, 1);
    mxk_tensor x_grad = mxk_matrix(got, MXK_F32, 1, 4),
               weight_grad = mxk_vector(got + 4, MXK_F32, 4);
    const mxk_arg args[] = {IN("x", &x),
                            IN("norm_weight", &weight),
                            IN("inv_var", &inv_var),
                            IN("out_grad", &out_grad),
                            FLOAT("epsilon", 0),
                            OUT("x_grad", &x_grad),
                            OUT("norm_weight_grad", &weight_grad),
                            IN("residual", &x)};
    assert_ok(call_by_name(NULL, "paddle.rms_norm_grad", args, COUNT(args) - 1));
    assert_bytes(got, (float[]){1.25F, 1.75F, 0.25F, -0.25F, 1, -1, 0, 0}, sizeof got, "both");
    assert_int_equal(mxk_call(NULL, "paddle.rms_norm_grad", args, COUNT(args)), MXK_ERROR_VALUE);
}

TEST(a_refusal_writes_nothing) {
    float *got = (float *)guarded(16);
    const float zeros[3] = {0};
    const mxk_tensor arr = mxk_vector(zeros, MXK_F32, 3), two = mxk_vector(zeros, MXK_F32, 2),
                     indices = mxk_vector((int32_t[]){0, 3}, MXK_I32, 2),
                     grad = mxk_vector(got, MXK_F32, 3);
    const mxk_put_params put = MXK_PUT_PARAMS(0, MXK_REDUCE_MEAN);
    const mxk_take_params take = MXK_TAKE_PARAMS(0);
    assert_int_equal(mxk_put_along_axis_grad(NULL, &arr, &indices, &two, &put, &arr, &grad, NULL),
                     MXK_ERROR_INDEX);
    assert_int_equal(mxk_take_along_axis_grad(NULL, &arr, &indices, &take, &two, &grad),
                     MXK_ERROR_INDEX);
    assert_int_equal(mxk_take_along_axis_grad(NULL, &arr, &indices, &take, &arr, &grad),
                     MXK_ERROR_SHAPE);
    assert_int_equal(mxk_take_along_axis_grad(NULL, &arr, &indices, &take, &two, NULL),
                     MXK_ERROR_NULL);
    assert_int_equal(mxk_take_along_axis_grad(NULL, &indices, &indices, &take, &indices, &grad),
                     MXK_ERROR_DTYPE);
    assert_int_equal(mxk_broadcast_grad(NULL, &two, &grad), MXK_ERROR_SHAPE);
    assert_int_equal(mxk_broadcast_grad(NULL, &grad, &grad), MXK_ERROR_OVERLAP);
    assert_int_equal(mxk_broadcast_grad(NULL, &two, NULL), MXK_ERROR_NULL);
    assert_bytes(got, guarded(16), 16, "the gradient");
}

enum { ARR, INDICES, VALUES, OUT_GRAD, TAKEN_GRAD, INPUTS };
enum { ARR_GRAD, VALUES_GRAD, TAKE_GRAD, SUM, OUTPUTS };

static void run(mxk_context context, const mxk_tensor *in, const mxk_put_params *put, int absent,
                mxk_tensor *out) {
    for (int i = 0; i < OUTPUTS; i++) {
        const mxk_tensor *like =
            &in[i == VALUES_GRAD || (i == SUM && put->broadcast) ? VALUES : ARR];
        out[i] = mxk_contiguous(NULL, like->dtype, like->rank, like->shape);
        allocate(&out[i]);
    }
    const mxk_tensor *arr_grad = absent == ARR_GRAD ? NULL : &out[ARR_GRAD],
                     *values_grad = absent == VALUES_GRAD ? NULL : &out[VALUES_GRAD];
    mxk_take_params take = MXK_TAKE_PARAMS(put->axis);
    take.broadcast = put->broadcast;
    assert_ok(mxk_broadcast_grad(&context, &in[put->broadcast ? TAKEN_GRAD : OUT_GRAD], &out[SUM]));
    assert_ok(mxk_put_along_axis_grad_scratch(&context, in, &in[INDICES], &in[VALUES], put,
                                              &in[OUT_GRAD], arr_grad, values_grad,
                                              &context.scratch_bytes));
    context.scratch = guarded((int64_t)context.scratch_bytes);
    assert_ok(mxk_put_along_axis_grad(&context, in, &in[INDICES], &in[VALUES], put, &in[OUT_GRAD],
                                      arr_grad, values_grad));
    assert_ok(mxk_take_along_axis_grad_scratch(&context, in, &in[INDICES], &take, &in[TAKEN_GRAD],
                                               &out[TAKE_GRAD], &context.scratch_bytes));
    context.scratch = guarded((int64_t)context.scratch_bytes);
    assert_ok(mxk_take_along_axis_grad(&context, in, &in[INDICES], &take, &in[TAKEN_GRAD],
                                       &out[TAKE_GRAD]));
}

/* Under either rule, operands are often smaller or larger than the updates. */
static int draw_shapes(mxk_put_params *put, int64_t shapes[INPUTS][MXK_MAX_RANK]) {
    static const int64_t sizes[] = {1, 2, 3, 5, 17, 40, 300, 2500};
    const int rank = random_between(1, 4);
    put->axis = random_below(rank);
    for (int64_t most = INT64_MAX; most > 60000;) {
        most = 1;
        for (int d = 0; d < rank; d++) {
            const int64_t size = random_below(60) ? RANDOM_OF(sizes) : 0;
            for (int i = 0; i < INPUTS; i++) shapes[i][d] = size;
            for (int i = ARR; i <= VALUES; i++) {
                if (random_below(3)) continue;
                if (put->broadcast)
                    shapes[i][d] = 1;
                else if (i != INDICES)
                    shapes[i][d] += 2;
            }
            if (d == put->axis) shapes[ARR][d] = RANDOM_OF(sizes);
            if (shapes[INDICES][d] == 1 && (d == put->axis || shapes[ARR][d] == 1))
                shapes[TAKEN_GRAD][d] = shapes[VALUES][d] = 1;
            shapes[OUT_GRAD][d] = shapes[ARR][d];
            most *= 1 + (shapes[ARR][d] > size ? shapes[ARR][d] : size);
        }
    }
    return rank;
}

/* No sum of these cancels. */
static void positive_numbers(mxk_dtype dtype, void *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        mxk_store_real(dtype, elements, i, random_between(2, 6) / 4.0);
}

/* A plug-in may sum a broadcast in its own order. That is held close to the CPU's where nothing
 * cancels, and then sets the bytes. */
static void adopt_sums(const mxk_tensor *dense, const mxk_put_params *put, int absent,
                       bool are_positive, mxk_tensor *expected) {
    mxk_tensor own[OUTPUTS];
    run((mxk_context)MXK_CONTEXT, dense, put, absent, own);
    const bool values_repeat =
        put->broadcast && mxk_numel(&dense[VALUES]) < mxk_numel(&dense[TAKEN_GRAD]);
    for (int i = 0; i < OUTPUTS; i++) {
        if (i != SUM && !(i == VALUES_GRAD && values_repeat)) continue;
        if (are_positive) assert_close(&own[i], &expected[i], 1e-12, "a sum");
        expected[i] = own[i];
    }
}

TEST(every_tier_view_and_schedule_gives_the_same_bytes) {
    for (int round = 0; round < 400; round++, free_guarded()) {
        mxk_dtype dtype;
        mxk_put_params put = random_put_params(0, &dtype);
        int64_t shapes[INPUTS][MXK_MAX_RANK];
        const int rank = draw_shapes(&put, shapes), absent = random_below(5);
        mxk_tensor dense[INPUTS], strided[INPUTS], expected[OUTPUTS], got[OUTPUTS];
        const bool are_positive = random_below(3) == 0;
        dtype = RANDOM_OF(real_dtypes);
        set_index_length(shapes[ARR][put.axis]);
        for (int i = 0; i < INPUTS; i++) {
            const mxk_dtype own = i != INDICES ? dtype : random_below(2) ? MXK_I32 : MXK_I64;
            dense[i] = mxk_contiguous(NULL, own, rank, shapes[i]);
            strided[i] = random_view(&dense[i], i == INDICES   ? random_indices
                                                : are_positive ? positive_numbers
                                                               : random_numbers);
        }
        const mxk_context plain = reference_context();
        run(plain, dense, &put, absent, expected);
        if (tests_a_plugin()) adopt_sums(dense, &put, absent, are_positive, expected);
        FOR_EACH_TIER (context) {
            schedule_at_random(&context);
            run(context, strided, &put, absent, got);
            for (int i = 0; i < OUTPUTS; i++)
                assert_bytes(got[i].data, expected[i].data, (int64_t)mxk_nbytes(&got[i]),
                             "a gradient");
        }
    }
}

TEST_MAIN(RUN(worked_examples), RUN(paddles_list_takes_an_absent_gradient), RUN(paddles_rms_norm),
          RUN(a_refusal_writes_nothing), RUN(every_tier_view_and_schedule_gives_the_same_bytes))
