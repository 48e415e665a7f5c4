/* Calls by name: how arguments are matched, and what only C can reach. The results of the mappings
 * are compared with their libraries from Python. */
#include <math.h>

#include "support/refusals.h"
#include "support/ways.h"

static const float four[] = {1, 2, 3, 4}, ones[] = {1, 1};
static const int64_t second_first[] = {1, 0};
static mxk_tensor x, row, indices, out;

static void start(void) {
    memset(memory, UNWRITTEN, sizeof memory);
    x = mxk_matrix(four, MXK_F32, 2, 2);
    row = mxk_vector(ones, MXK_F32, 2);
    indices = mxk_matrix(second_first, MXK_I64, 1, 2);
    out = mxk_matrix(memory, MXK_F32, 2, 2);
}

#define REFUSED(op, status, words, ...) \
    REFUSES(mxk_call, (NULL, op, ARGS(__VA_ARGS__)), status, words)
#define assert_floats(view, ...) \
    assert_bytes((view).data, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}), #view)

/* Infers the outputs, gives them guarded memory, and calls. */
static void run(const char *op, const mxk_arg *args, int count) {
    assert_ok(mxk_call_infer(op, args, count));
    for (const mxk_arg *arg = args; arg < args + count; arg++)
        for (int i = 0; arg->type == MXK_ARG_OUTPUT && i < arg->count; i++)
            if (arg->as.output[i].dtype) allocate(&arg->as.output[i]);
    assert_ok(call_by_name(NULL, op, args, count));
}

TEST(an_unknown_name_lists_the_valid_ones) {
    start();
    REFUSED("scatter", MXK_ERROR_VALUE, "no op \"scatter\"; there are mx_quantize, ", IN("x", &x));
    for (int i = 0; i < mxk_op_count(); i++) {
        mxk_op_info op = MXK_OP_INFO;
        assert_ok(mxk_op_describe(i, &op));
        REFUSED("", MXK_ERROR_VALUE, op.name, IN("x", &x));
        for (int j = 0; j < op.slot_count; j++) {
            mxk_slot_info slot = MXK_SLOT_INFO;
            assert_ok(mxk_slot_describe(i, j, &slot));
            REFUSED(op.name, MXK_ERROR_VALUE, slot.name, INT("%s", 1));
        }
    }
    REFUSED(
        "paddle.take_along_axis", MXK_ERROR_VALUE,
        "paddle.take_along_axis: there is no argument \"dim\"; there are arr (or Input), indices "
        "(or Index), axis (or Axis), out (or Result), broadcast",
        INT("dim", 0));
    REFUSED("onnx.ScatterElements", MXK_ERROR_VALUE,
            "reduction is \"sum\"; it must be one of none, add, mul, min, max, mean",
            STRING("reduction", "sum"));
}

TEST(malformed_arguments) {
    start();
    const char *take = "paddle.take_along_axis";
    REFUSES(mxk_call, (NULL, NULL, NULL, 0), MXK_ERROR_NULL, "op is NULL");
    REFUSES(mxk_call, (NULL, take, NULL, 1), MXK_ERROR_NULL, "args is NULL");
    REFUSES(mxk_call_infer, (take, NULL, -1), MXK_ERROR_VALUE, "count is -1");
    REFUSED(take, MXK_ERROR_NULL, "name is NULL", INT(NULL, 0));
    REFUSED(take, MXK_ERROR_NULL, "arr is missing", IN("arr", NULL));
    REFUSED(take, MXK_ERROR_NULL, "axis is missing", IN("arr", &x), IN("Index", &indices));
    REFUSED(take, MXK_ERROR_VALUE, "axis is given twice", INT("axis", 0), INT("Axis", 0));
    REFUSED(take, MXK_ERROR_DTYPE, "Axis is a string; it must be an integer", STRING("Axis", "0"));
    REFUSED(take, MXK_ERROR_DTYPE, "out is an input; it must be an output", IN("out", &out));
    REFUSED(take, MXK_ERROR_DTYPE, "arr is a float; it must be an input", FLOAT("arr", 1));
    REFUSED(take, MXK_ERROR_DTYPE, "arr is of no type",
            (mxk_arg){"arr", (mxk_arg_type)9, 0, {NULL}});
    REFUSED(take, MXK_ERROR_VALUE, "axis is 0.5; it must be a whole", FLOAT("axis", 0.5));
    REFUSED(take, MXK_ERROR_VALUE, "axis is nan", FLOAT("axis", (double)NAN));
    REFUSED(take, MXK_ERROR_VALUE, "axis is 4294967296", INT("axis", INT64_C(1) << 32));
    REFUSED(take, MXK_ERROR_VALUE, "broadcast is 2; it must be 0 or 1", INT("broadcast", 2));
    REFUSED(take, MXK_ERROR_VALUE, "arr is a list of 2", mxk_arg_inputs("arr", &x, 2));
    REFUSED(take, MXK_ERROR_SHAPE, "Input has rank -1",
            IN("Input", &(mxk_tensor){.dtype = MXK_F32, .rank = -1}));
    const char *copy = "paddle.broadcast_tensors";
    REFUSED(copy, MXK_ERROR_VALUE, "X is a list of 0", mxk_arg_inputs("X", &x, 0));
    REFUSED(copy, MXK_ERROR_VALUE, "from 1 to 1024", mxk_arg_inputs("X", &x, MXK_MAX_LIST + 1));
    REFUSED(copy, MXK_ERROR_VALUE, "the other list has 1", IN("X", &x),
            mxk_arg_outputs("Out", &out, 2));
}

TEST(paddles_aliass) {
    start();
    const mxk_tensor values = mxk_matrix(four + 2, MXK_F32, 1, 2);
    run("paddle.put_along_axis",
        ARGS(IN("Input", &x), IN("Index", &indices), IN("Value", &values), INT("Axis", 0),
             STRING("Reduce", "multiply"), INT("Include_self", 1), OUT("Result", &out)));
    assert_floats(out, 1, 8, 9, 4);
    run("paddle.take_along_axis",
        ARGS(IN("Input", &x), IN("Index", &indices), INT("Axis", 1), OUT("Result", &out)));
    assert_int_equal(out.shape[0], 1); /* the op itself does not broadcast */
    assert_floats(out, 2, 1);

    mxk_tensor inv_var, outs[2];
    run("paddle.broadcast_tensors",
        ARGS(mxk_arg_inputs("X", (mxk_tensor[]){row, x}, 2), mxk_arg_outputs("Out", outs, 2)));
    assert_floats(outs[0], 1, 1, 1, 1);
    assert_floats(outs[1], 1, 2, 3, 4);
    x = mxk_matrix(four, MXK_F32, 1, 2);
    run("paddle.rms_norm", ARGS(IN("x", &x), IN("norm_weight", &row), FLOAT("epsilon", 1.5),
                                OUT("out", &out), OUT("inv_var", &inv_var)));
    assert_floats(out, 0.5F, 1);
    assert_floats(inv_var, 0.5F);
}

TEST(paddles_layer_norm_goes_by_what_is_present) {
    start();
    mxk_tensor sum, mean, variance;
    x = mxk_contiguous(four, MXK_F32, 3, (int64_t[]){2, 1, 2});
#define LAYER_NORM(...)                                                                   \
    run("paddle.fused_bias_residual_layernorm",                                           \
        ARGS(IN("x", &x), IN("bias", &row), INT("epsilon", 0), INT("begin_norm_axis", 2), \
             OUT("out", &out), OUT("residual_out", &sum), OUT("mean", &mean),             \
             OUT("variance", &variance), __VA_ARGS__))
#define QUANT(bound) \
    FLOAT("quant_scale", 0.25), INT("quant_max_bound", bound), INT("quant_min_bound", -(bound))
    LAYER_NORM(IN("residual", &x), INT("residual_alpha", 2), QUANT(127));
    assert_floats(out, 4, 7, 10, 13);
    assert_false(sum.dtype || mean.dtype || variance.dtype);

    LAYER_NORM(IN("residual", &x), IN("norm_bias", &row));
    assert_floats(out, 0, 2, 0, 2);
    assert_floats(sum, 3, 5, 7, 9);
    assert_floats(variance, 1, 1);
    assert_true(mean.rank == 1 && variance.rank == 1);

    LAYER_NORM(QUANT(127));
    assert_true(out.dtype == MXK_I8 && !sum.dtype);
    assert_memory_equal(out.data, ((int8_t[]){-32, 32, -32, 32}), 4);
    assert_floats(mean, 1.5F, 3.5F); /* without the bias */

    LAYER_NORM(QUANT(448));
    assert_int_equal(out.dtype, MXK_E4M3);
    assert_memory_equal(out.data, "\xEE\x6E\xEE\x6E", 4); /* 112 is 1.75 * 2^6 */
}

TEST(a_reshaped_output_is_checked_in_its_own_shape) {
    start();
    x = mxk_contiguous(four, MXK_F32, 3, (int64_t[]){2, 1, 2});
    out = mxk_contiguous(memory, MXK_F32, 3, x.shape);
    mxk_tensor mean = mxk_matrix(memory + 64, MXK_F32, 2, 1);
    const char *op = "paddle.fused_bias_residual_layernorm";
#define WITH_MEAN \
    IN("x", &x), INT("epsilon", 0), INT("begin_norm_axis", 2), OUT("out", &out), OUT("mean", &mean)
    REFUSED(op, MXK_ERROR_SHAPE, "mean has shape [2, 1]; it must be [2]", WITH_MEAN);
    mean.rank = 1;
    mean.strides[0] = 2;
    REFUSED(op, MXK_ERROR_STRIDED, "mean is strided", WITH_MEAN);
}

TEST(a_norm_refuses_what_its_quantiser_would_not_use) {
    start();
#define NORM IN("x", &x), INT("epsilon", 0), OUT("out", &out)
    REFUSED("rms_norm", MXK_ERROR_VALUE, "scale is given, but element is not", NORM,
            INT("scale", 1));
    REFUSED("rms_norm", MXK_ERROR_VALUE, "max is given, but scale is not", NORM, INT("max", 1),
            STRING("element", "int8"));
    REFUSED("rms_norm", MXK_ERROR_VALUE, "block_size is given, but scale makes", NORM,
            INT("scale", 1), STRING("element", "int8"), INT("block_size", 32));
    REFUSED("rms_norm", MXK_ERROR_VALUE, "no argument \"variance\"", NORM, OUT("variance", &row));
}

/* The bytes of a number, once it has been put into a tensor of `dtype`. */
static mxk_status put_number(mxk_dtype dtype, mxk_arg value) {
    const mxk_tensor first = mxk_vector(second_first + 1, MXK_I64, 1);
    out = mxk_vector(memory, dtype, 1);
    return call_by_name(
        NULL, "torch.scatter",
        ARGS(IN("self", &out), INT("dim", 0), IN("index", &first), value, OUT("out", &out)));
}

TEST(a_number_is_cast_as_pytorch_casts_it) {
    const struct {
        mxk_dtype dtype;
        mxk_arg value;
        uint64_t bits;
    } cases[] = {
        {MXK_I64, INT("value", INT64_MAX), INT64_MAX},
        {MXK_U8, INT("value", -1), 255},
        {MXK_I8, FLOAT("value", -2.7), 0xFE},
        {MXK_F64, FLOAT("value", 0.1), 0x3FB999999999999A},
        {MXK_BF16, INT("value", 257), 0x4380},
        {MXK_F16, FLOAT("value", -HUGE_VAL), 0xFC00},
        {MXK_F32, FLOAT("value", (double)NAN), 0x7FC00000},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        assert_ok(put_number(cases[i].dtype, cases[i].value));
        assert_bytes(memory, &cases[i].bits, (int64_t)mxk_nbytes(&out), mxk_dtype_name(out.dtype));
    }
    assert_int_equal(put_number(MXK_I8, INT("value", 128)), MXK_ERROR_VALUE);
    assert_int_equal(put_number(MXK_U8, INT("value", 256)), MXK_ERROR_VALUE);

    /* Only another library's op wraps. */
    mxk_tensor bytes = mxk_vector(NULL, MXK_U8, 1), at = mxk_vector(NULL, MXK_I32, 1), result;
    const mxk_arg own[] = {IN("arr", &bytes), IN("indices", &at), INT("axis", 0), INT("values", -1),
                           OUT("out", &result)};
    assert_int_equal(mxk_call_infer("put_along_axis", own, 5), MXK_ERROR_VALUE);
    assert_int_equal(put_number(MXK_I64, FLOAT("value", 0x1p63)), MXK_ERROR_VALUE);
    assert_int_equal(put_number(MXK_I32, FLOAT("value", (double)NAN)), MXK_ERROR_VALUE);
    assert_int_equal(put_number(MXK_F16, FLOAT("value", 1e5)), MXK_ERROR_VALUE);
    assert_int_equal(put_number(MXK_C64, INT("value", 1)), MXK_ERROR_DTYPE);
}

static mxk_status infer_with(const char *op, mxk_dtype dtype, const char *reduce, double number) {
    mxk_tensor elements = mxk_vector(NULL, dtype, 1), at = mxk_vector(NULL, MXK_I32, 1), result;
    const mxk_arg args[] = {IN("arr", &elements),    IN("indices", &at),       INT("axis", 0),
                            FLOAT("values", number), STRING("reduce", reduce), OUT("out", &result)};
    return mxk_call_infer(op, args, COUNT(args));
}

TEST(a_reduction_refuses_a_number_that_the_cast_would_spoil) {
    static const char *const reductions[] = {"add", "mul", "mean", "amin", "amax"};
    for (int i = 0; i < COUNT(reductions); i++) {
        assert_int_equal(infer_with("put_along_axis", MXK_I64, reductions[i], 0.5),
                         MXK_ERROR_VALUE);
        assert_non_null(strstr(mxk_last_error(), "values is 0.5, which int64 cannot hold"));
        assert_int_equal(infer_with("put_along_axis", MXK_F16, reductions[i], 1e-10),
                         MXK_ERROR_VALUE);
        assert_ok(infer_with("put_along_axis", MXK_I64, reductions[i], -2));
        assert_ok(infer_with("put_along_axis", MXK_F16, reductions[i], 0.1));
        assert_ok(infer_with("put_along_axis", MXK_F16, reductions[i], 0));
        assert_ok(infer_with("paddle.put_along_axis", MXK_I64, reductions[i], 0.5));
    }
    assert_ok(infer_with("put_along_axis", MXK_I64, "assign", 0.5));
}

TEST_MAIN(RUN(a_reduction_refuses_a_number_that_the_cast_would_spoil),
          RUN(an_unknown_name_lists_the_valid_ones), RUN(malformed_arguments), RUN(paddles_aliass),
          RUN(paddles_layer_norm_goes_by_what_is_present),
          RUN(a_reshaped_output_is_checked_in_its_own_shape),
          RUN(a_norm_refuses_what_its_quantiser_would_not_use),
          RUN(a_number_is_cast_as_pytorch_casts_it))
