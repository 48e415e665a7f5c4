/* Results worked out by hand from the definitions, and faults that other libraries have had. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "support/index_checks.h"

#define NUMBERS(...) (const double[]){__VA_ARGS__}, COUNT(((const double[]){__VA_ARGS__}))

/* One number stands for all of them. A vector has `rows` of -1. */
static mxk_tensor literal(mxk_dtype dtype, int rows, int columns, const double *numbers,
                          int count) {
    mxk_tensor tensor =
        rows < 0 ? mxk_vector(NULL, dtype, columns) : mxk_matrix(NULL, dtype, rows, columns);
    allocate(&tensor);
    for (int64_t i = 0; i < mxk_numel(&tensor); i++)
        oracle_store_number(dtype, tensor.data, i, numbers[i % count]);
    return tensor;
}

static mxk_tensor vector_of(mxk_dtype dtype, const double *numbers, int count) {
    return literal(dtype, -1, count, numbers, count);
}

#define MATRIX(dtype, rows, columns, ...) literal(dtype, rows, columns, NUMBERS(__VA_ARGS__))
#define VECTOR(dtype, ...) vector_of(dtype, NUMBERS(__VA_ARGS__))

static mxk_put_params with(mxk_reduce reduce, int include_self) {
    mxk_put_params params = MXK_PUT_PARAMS(0, reduce);
    params.include_self = include_self;
    return params;
}

static void expect_put(mxk_tensor arr, mxk_tensor indices, mxk_tensor values, mxk_put_params params,
                       mxk_tensor expected) {
    FOR_EACH_TIER (context) {
        const mxk_tensor out = copy_of(&arr);
        schedule_at_random(&context);
        assert_ok(mxk_put_along_axis(&context, random_below(2) ? &arr : &out, &indices, &values,
                                     &params, &out));
        assert_bytes(out.data, expected.data, (int64_t)mxk_nbytes(&out), mxk_dtype_name(out.dtype));
    }
    free_guarded();
}

/* Of one element, which all the updates reach. */
static void expect_reduced(mxk_put_params params, mxk_tensor arr, mxk_tensor values,
                           double result) {
    expect_put(arr, MATRIX(MXK_I32, -1, (int)values.shape[0], 0), values, params,
               VECTOR(arr.dtype, result));
}

TEST(each_reduction_in_each_dtype) {
    /* The first element, 2, gets 5 and then 8. The second gets nothing, and the last, 9, gets 3. */
    static const double results[][2][2] = {
        /* without self, and with */
        [MXK_REDUCE_ASSIGN] = {{8, 3}, {8, 3}}, [MXK_REDUCE_ADD] = {{13, 3}, {15, 12}},
        [MXK_REDUCE_MUL] = {{40, 3}, {80, 27}}, [MXK_REDUCE_MEAN] = {{6.5, 3}, {5, 6}},
        [MXK_REDUCE_AMIN] = {{5, 3}, {2, 3}},   [MXK_REDUCE_AMAX] = {{8, 3}, {8, 9}}};
    for (int i = 0; i < COUNT(number_dtypes) * 12; i++) {
        const mxk_dtype dtype = number_dtypes[i / 12];
        const int reduce = i % 6, self = i / 6 % 2;
        expect_put(VECTOR(dtype, 2, 7, 9), VECTOR(MXK_I64, 0, -1, -3), VECTOR(dtype, 5, 3, 8),
                   with((mxk_reduce)reduce, self),
                   VECTOR(dtype, results[reduce][self][0], 7, results[reduce][self][1]));
    }
}

TEST(indices_longer_than_the_axis_still_broadcast) {
    expect_put(MATRIX(MXK_F32, 2, 3, 0), MATRIX(MXK_I64, 3, 1, 0, 1, 0),
               MATRIX(MXK_F32, 3, 1, 1, 2, 3), with(MXK_REDUCE_ASSIGN, 1),
               MATRIX(MXK_F32, 2, 3, 3, 3, 3, 2, 2, 2));
}

TEST(without_broadcast_the_leading_corners_are_used) {
    mxk_put_params params = with(MXK_REDUCE_ASSIGN, 1);
    params.broadcast = 0;
    expect_put(MATRIX(MXK_F32, 2, 3, 0), MATRIX(MXK_I64, 2, 1, 1, 0),
               MATRIX(MXK_F32, 3, 2, 1, 2, 3, 4, 5, 6), params,
               MATRIX(MXK_F32, 2, 3, 3, 0, 0, 1, 0, 0));
}

/* The same with each way of reaching an element: alone in its line, as a whole row whose values are
 * dense or one number, and down a column with an index of its own. Each is called directly, by name
 * or through a plan. A line has one more element, which nothing reaches. */
static void expect_everywhere(mxk_put_params params, mxk_tensor self, mxk_tensor terms,
                              mxk_tensor result) {
    static const struct {
        int columns, index_columns, value_columns;
    } layouts[] = {{1, 1, 1}, {41, 1, 41}, {41, 1, 1}, {41, 41, 41}};
    const int count = (int)terms.shape[0];
    for (int i = 0; i < COUNT(layouts); i++) {
        const int columns = layouts[i].columns;
        const mxk_tensor indices = MATRIX(MXK_I32, count, layouts[i].index_columns, 0);
        const mxk_tensor values = MATRIX(self.dtype, count, layouts[i].value_columns, 0);
        const mxk_tensor arr = MATRIX(self.dtype, 2, columns, 7), expected = copy_of(&arr);
        const mxk_tensor column = mxk_matrix(terms.data, self.dtype, count, 1);
        const mxk_tensor first[] = {mxk_vector(arr.data, self.dtype, columns),
                                    mxk_vector(expected.data, self.dtype, columns)};
        oracle_broadcast(&column, &values);
        oracle_broadcast(&self, &first[0]);
        oracle_broadcast(&result, &first[1]);
        FOR_EACH_TIER (context) {
            const mxk_tensor out = copy_of(&arr);
            schedule_at_random(&context);
            assert_ok(any_way_put(&context, random_below(2) ? &arr : &out, &indices, &values,
                                  &params, &out));
            assert_bytes(out.data, expected.data, (int64_t)mxk_nbytes(&out),
                         mxk_dtype_name(out.dtype));
        }
    }
    free_guarded();
}

#define EXPECT_REDUCED(reduce, dtype, self, result, ...)                 \
    expect_everywhere(with(MXK_REDUCE_##reduce, 1), VECTOR(dtype, self), \
                      VECTOR(dtype, __VA_ARGS__), VECTOR(dtype, result))

TEST(halves_accumulate_in_f32_and_round_once) {
    for (int self = 0; self < 2; self++)
        expect_everywhere(with(MXK_REDUCE_ADD, self), VECTOR(MXK_BF16, self ? 0 : 99),
                          MATRIX(MXK_BF16, -1, 1000, 1), VECTOR(MXK_BF16, 1000));
    EXPECT_REDUCED(ADD, MXK_BF16, 256, 260, 1, 1, 1, 1);
    EXPECT_REDUCED(ADD, MXK_F16, 2048, 2052, 1, 1, 1, 1);
    EXPECT_REDUCED(ADD, MXK_F16, 60000, 60000, 60000, -60000);
    EXPECT_REDUCED(ADD, MXK_BF16, 0x1p24, 0, 1, -0x1p24); /* f32 itself drops the 1 */
    EXPECT_REDUCED(MUL, MXK_F16, 1024, 1024, 1024, 0x1p-10);
    EXPECT_REDUCED(MUL, MXK_F16, 0x1p-20, 0x1p-20, 0x1p-10, 1024);
    /* 17^4 is 83521, and the steps are 512. Rounding each product would give 82944. */
    EXPECT_REDUCED(MUL, MXK_BF16, 17, 83456, 17, 17, 17);
}

TEST(a_float_mean_is_the_true_mean) {
    const double bf16_max = 0x1.FEp127, f32_max = (double)FLT_MAX, infinity = (double)INFINITY;
    for (int self = 0; self < 2; self++)
        expect_everywhere(with(MXK_REDUCE_MEAN, self), VECTOR(MXK_BF16, self ? 1 : 99),
                          MATRIX(MXK_BF16, -1, 1000, 1), VECTOR(MXK_BF16, 1));
    EXPECT_REDUCED(MEAN, MXK_F16, 40000, 40000, 40000);
    EXPECT_REDUCED(MEAN, MXK_BF16, bf16_max, bf16_max, bf16_max, bf16_max);
    EXPECT_REDUCED(MEAN, MXK_F32, -f32_max, -f32_max, -f32_max, -f32_max);
    EXPECT_REDUCED(MEAN, MXK_F32, 0x1p-149, 0x1p-148, 0x1.8p-148);
    EXPECT_REDUCED(MEAN, MXK_F32, 1, infinity, infinity);
    /* Each is just above a tie, which a stop at f32 would round down. */
    EXPECT_REDUCED(MEAN, MXK_BF16, 4, 1 + 0x1p-7, 0x1p-6, 0x1p-30, 0);
    EXPECT_REDUCED(MEAN, MXK_F16, 4, 1 + 0x1p-10, 0x1p-9, 0x1p-24, 0);

    EXPECT_REDUCED(MEAN, MXK_F64, DBL_MAX, DBL_MAX, DBL_MAX);
    EXPECT_REDUCED(MEAN, MXK_F64, -DBL_MAX, -DBL_MAX, -DBL_MAX, -DBL_MAX);
    EXPECT_REDUCED(MEAN, MXK_F64, 0x1p-1074, 0x1p-1073, 0x1.8p-1073);
    EXPECT_REDUCED(MEAN, MXK_F64, DBL_MAX, 0x1p-1074, DBL_MAX, 5 * 0x1p-1074, -DBL_MAX, -DBL_MAX);
    EXPECT_REDUCED(MEAN, MXK_F64, 0x1p60, 0.5, 1, 1, -0x1p60);
    EXPECT_REDUCED(MEAN, MXK_F64, 0x1p959, 0x1.8p958, 0x1p958);
    EXPECT_REDUCED(MEAN, MXK_F64, -0.0, -0.0, -0.0);
    EXPECT_REDUCED(MEAN, MXK_F64, 1, -infinity, -infinity, DBL_MAX);
    EXPECT_REDUCED(MEAN, MXK_F64, infinity, (double)NAN, -infinity);
    expect_everywhere(with(MXK_REDUCE_MEAN, 0), VECTOR(MXK_F64, 9), MATRIX(MXK_F64, -1, 999, 0.1),
                      VECTOR(MXK_F64, 0.1));
}

TEST(an_integer_mean_does_not_wrap) {
    static const int64_t cases[][4] = {/* three terms, and their mean */
                                       {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX},
                                       {INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN},
                                       {INT64_MAX, INT64_MAX, INT64_MAX - 1, INT64_MAX - 1},
                                       {INT64_MIN, INT64_MIN + 2, INT64_MIN + 3, INT64_MIN + 1},
                                       {INT64_MAX, INT64_MIN, 0, -1}};
    for (int i = 0; i < COUNT(cases); i++)
        expect_everywhere(with(MXK_REDUCE_MEAN, 1), mxk_vector(cases[i], MXK_I64, 1),
                          mxk_vector(cases[i] + 1, MXK_I64, 2),
                          mxk_vector(cases[i] + 3, MXK_I64, 1));
    EXPECT_REDUCED(MEAN, MXK_U8, 200, 200, 200);
    EXPECT_REDUCED(MEAN, MXK_I8, -128, -128, -127);
    EXPECT_REDUCED(MEAN, MXK_I16, 32767, 32766, 32766);
    EXPECT_REDUCED(MEAN, MXK_I32, INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX);
    expect_everywhere(with(MXK_REDUCE_MEAN, 0), VECTOR(MXK_U8, 9), MATRIX(MXK_U8, -1, 1000, 255),
                      VECTOR(MXK_U8, 255));
}

TEST(other_arithmetic_is_in_the_dtype_and_in_order) {
    const mxk_put_params add = with(MXK_REDUCE_ADD, 1);
    expect_reduced(add, VECTOR(MXK_F32, 0x1p24), VECTOR(MXK_F32, 1, 1), 0x1p24);
    expect_reduced(add, VECTOR(MXK_F32, 1), VECTOR(MXK_F32, 0x1p30, -0x1p30, 3), 3);
    expect_reduced(add, VECTOR(MXK_I8, 127), VECTOR(MXK_I8, 1), -128);
    expect_reduced(with(MXK_REDUCE_MUL, 1), VECTOR(MXK_I64, 0x1p62), VECTOR(MXK_I64, 6), -0x1p63);
    expect_reduced(with(MXK_REDUCE_MUL, 1), VECTOR(MXK_I32, 2), VECTOR(MXK_I32, 3), 6);
}

TEST(an_integer_mean_floors_and_its_count_does_not_wrap) {
    const mxk_put_params mean = with(MXK_REDUCE_MEAN, 1);
    expect_reduced(mean, VECTOR(MXK_I32, -4), VECTOR(MXK_I32, -5), -5);
    expect_reduced(mean, VECTOR(MXK_U8, 200), MATRIX(MXK_U8, -1, 255, 0), 0);
    expect_reduced(mean, VECTOR(MXK_U8, 200), MATRIX(MXK_U8, -1, 257, 0), 0);
    expect_reduced(mean, VECTOR(MXK_I8, -100), MATRIX(MXK_I8, -1, 254, 0), -1);
    expect_reduced(mean, VECTOR(MXK_F16, 32768), MATRIX(MXK_F16, -1, 131071, 0), 0.25);
}

TEST(nan_under_both_rules) {
    static const mxk_dtype dtypes[] = {MXK_F32, MXK_F16, MXK_BF16, MXK_F64};
    for (int i = 0; i < 4 * COUNT(dtypes); i++) {
        const mxk_dtype t = dtypes[i / 4];
        const int self = i % 2;
        const double five = i / 2 % 2 ? 5 : -5, nan = (double)NAN;
        mxk_put_params params = with(five > 0 ? MXK_REDUCE_AMAX : MXK_REDUCE_AMIN, self);
        expect_reduced(params, VECTOR(t, 1), VECTOR(t, nan, five), nan);
        expect_reduced(params, VECTOR(t, 1), VECTOR(t, five, nan), nan);
        params.propagate_nan = 0;
        expect_reduced(params, VECTOR(t, 1), VECTOR(t, nan, five), self ? five : nan);
        expect_reduced(params, VECTOR(t, 1), VECTOR(t, five, nan), five);
        expect_reduced(params, VECTOR(t, nan), VECTOR(t, five), self ? nan : five);
    }
}

TEST(without_self_a_first_update_is_kept_as_it_is) {
    const double infinity = (double)INFINITY;
    expect_reduced(with(MXK_REDUCE_AMAX, 0), VECTOR(MXK_F32, 1), VECTOR(MXK_F32, -infinity),
                   -infinity);
    expect_reduced(with(MXK_REDUCE_AMIN, 0), VECTOR(MXK_F16, 1), VECTOR(MXK_F16, infinity),
                   infinity);
    expect_reduced(with(MXK_REDUCE_AMIN, 0), VECTOR(MXK_U8, 1), VECTOR(MXK_U8, 255), 255);
    expect_reduced(with(MXK_REDUCE_ADD, 0), VECTOR(MXK_F64, 1), VECTOR(MXK_F64, -0.0), -0.0);
}

TEST(without_self_many_lanes_do_not_race) {
    for (int columns = 400; columns <= 40000; columns *= 100) {
        const mxk_tensor expected = MATRIX(MXK_F32, 10, columns, 100);
        for (int i = 0; i < columns; i++) oracle_store_number(MXK_F32, expected.data, i, 10);
        expect_put(MATRIX(MXK_F32, 10, columns, 100), MATRIX(MXK_I64, 10, columns, 0),
                   MATRIX(MXK_F32, 10, columns, 1), with(MXK_REDUCE_ADD, 0), expected);
    }
}

TEST(empty_indices_give_a_copy) {
    mxk_put_params params = MXK_PUT_PARAMS(1, MXK_REDUCE_MEAN);
    params.broadcast = 0;
    expect_put(MATRIX(MXK_F32, 2, 60, 1, 2, 3), mxk_matrix(NULL, MXK_I64, 2, 0),
               MATRIX(MXK_F32, 2, 4, 9), params, MATRIX(MXK_F32, 2, 60, 1, 2, 3));
}

TEST(the_callers_floating_point_mode_changes_nothing) {
    const mxk_tensor arr = VECTOR(MXK_F32, 0x1p-149, 1), indices = VECTOR(MXK_I32, 0, 1);
    const mxk_tensor values = VECTOR(MXK_F32, 0x1p-149, 0x1p-30);
    const mxk_tensor expected = VECTOR(MXK_F32, 0x1p-148, 1);
    upset_floating_point();
    expect_put(arr, indices, values, with(MXK_REDUCE_ADD, 1), expected);
    fesetenv(FE_DFL_ENV);
}

TEST(a_take_broadcasts_both_ways) {
    const mxk_tensor arr = MATRIX(MXK_I16, 1, 3, 10, 20, 30),
                     indices = MATRIX(MXK_I32, 2, 2, 2, 0, -2, 1);
    const mxk_tensor column = MATRIX(MXK_I64, 2, 1, 0, -1), out = MATRIX(MXK_I16, 2, 2, 0);
    const mxk_tensor rows = MATRIX(MXK_I16, 2, 3, 0);
    assert_ok(
        mxk_take_along_axis(NULL, &arr, &indices, &(mxk_take_params)MXK_TAKE_PARAMS(1), &out));
    assert_memory_equal(out.data, ((int16_t[]){30, 10, 20, 20}), 8);
    assert_ok(
        mxk_take_along_axis(NULL, &arr, &column, &(mxk_take_params)MXK_TAKE_PARAMS(0), &rows));
    assert_memory_equal(rows.data, ((int16_t[]){10, 20, 30, 10, 20, 30}), 12);
}

TEST(broadcast_views_add_no_data) {
    static const int64_t strides[][3] = {{3, 0, 1}, {0, 3, 1}, {2, 1, 0}, {0, 0, 0}};
    mxk_tensor tensors[] = {mxk_contiguous(NULL, MXK_F32, 3, (int64_t[]){4, 1, 3}),
                            mxk_matrix(NULL, MXK_BOOL, 2, 3),
                            mxk_contiguous(NULL, MXK_C128, 3, (int64_t[]){4, 2, 1}),
                            mxk_contiguous(NULL, MXK_I64, 0, NULL)};
    assert_ok(mxk_broadcast_tensors(tensors, COUNT(tensors), tensors));
    for (int i = 0; i < COUNT(tensors); i++) {
        assert_int_equal(tensors[i].rank, 3);
        assert_memory_equal(tensors[i].shape, ((int64_t[]){4, 2, 3}), sizeof strides[i]);
        assert_memory_equal(tensors[i].strides, strides[i], sizeof strides[i]);
    }
}

TEST(size_0_with_size_1_gives_0) {
    const mxk_tensor tensors[] = {mxk_vector(NULL, MXK_F32, 0), VECTOR(MXK_F32, 1)};
    mxk_tensor outs[2];
    assert_ok(mxk_broadcast_copy_infer(tensors, 2, outs));
    for (int i = 0; i < 2; i++) {
        assert_true(outs[i].rank == 1 && outs[i].shape[0] == 0);
        assert_ok(mxk_broadcast_copy(NULL, &tensors[i], &outs[i]));
    }
}

TEST_MAIN(RUN(each_reduction_in_each_dtype), RUN(indices_longer_than_the_axis_still_broadcast),
          RUN(without_broadcast_the_leading_corners_are_used),
          RUN(halves_accumulate_in_f32_and_round_once), RUN(a_float_mean_is_the_true_mean),
          RUN(an_integer_mean_does_not_wrap), RUN(other_arithmetic_is_in_the_dtype_and_in_order),
          RUN(an_integer_mean_floors_and_its_count_does_not_wrap), RUN(nan_under_both_rules),
          RUN(without_self_a_first_update_is_kept_as_it_is),
          RUN(without_self_many_lanes_do_not_race), RUN(empty_indices_give_a_copy),
          RUN(the_callers_floating_point_mode_changes_nothing), RUN(a_take_broadcasts_both_ways),
          RUN(broadcast_views_add_no_data), RUN(size_0_with_size_1_gives_0))
