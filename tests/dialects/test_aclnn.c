/* The aclnn interface: CANN's documented answer, each of its limits, and the runtime around it.
 * Codes and enums are written as numbers, since it is the headers that are under test. */
#include <math.h>

#include "support/aclnn_call.h"

enum { NULLPTR = 161001, INVALID = 161002, E5M2 = 35, E4M3 = 36, E2M1 = 40, E1M2 = 41 };

static uint8_t zeros[16384], y[4096], mxscale[4096];

static operand matrix(void *data, int dtype, int64_t rows, int64_t columns) {
    return (operand){data, (aclDataType)dtype, 2, {rows, columns}, NULL, 0, (aclFormat)2};
}

/* Gives the outputs the dtypes and shapes that go with the rest, so that only a limit can refuse.
 */
static void fit_outputs(aclnn_call *c) {
    const int64_t rank = (int64_t)c->x.rank, pair = 2 * (c->blocksize > 0 ? c->blocksize : 32);
    c->y = c->mxscale = c->x;
    c->y.data = memset(y, UNWRITTEN, sizeof y);
    c->y.dtype = (aclDataType)c->dst_type;
    c->mxscale.data = memset(mxscale, UNWRITTEN, sizeof mxscale);
    c->mxscale.dtype = (aclDataType)(c->scale_alg == 3 ? E4M3 : 37);
    c->mxscale.shape[c->mxscale.rank++] = 2;
    if (c->axis < -rank || c->axis >= rank) return;
    int64_t *along = &c->mxscale.shape[(c->axis + rank) % rank];
    *along = (*along + pair - 1) / pair;
}

static aclnn_call usual(int version) {
    return (aclnn_call){version,          matrix(zeros, 27, 4, 64),
                        .axis = -1,       .round_mode = "rint",
                        .dst_type = E2M1, .blocksize = 32};
}

static void expect(const aclnn_call *c, aclnnStatus wanted, const char *words, int line) {
    const aclnnStatus got = both_phases(c);
    if (got != wanted || (got && !strstr(aclGetRecentErrMsg(), words)))
        FAIL("line %d, V%d: got %d, and \"%s\"", line, c->version, got,
             got ? aclGetRecentErrMsg() : "");
    for (size_t i = 0; got && i < sizeof y; i++)
        assert_true(y[i] == UNWRITTEN && mxscale[i] == UNWRITTEN);
}

/* In each version from `first`: the usual call, with `before` done ahead of fitting its outputs. */
#define TRY(first, status, words, before, after)             \
    do {                                                     \
        for (int version = first; version <= 3; version++) { \
            aclnn_call c = usual(version);                   \
            (void)(before);                                  \
            fit_outputs(&c);                                 \
            (void)(after);                                   \
            expect(&c, status, words, __LINE__);             \
        }                                                    \
    } while (0)
#define TAKES(first, ...) TRY(first, 0, "", (__VA_ARGS__), 0)
#define REFUSES(first, words, ...) TRY(first, INVALID, words, (__VA_ARGS__), 0)
#define REFUSES_TENSOR(words, ...) TRY(1, INVALID, words, 0, (__VA_ARGS__))

TEST(the_documented_answer_from_a_strided_x) {
    static uint16_t backwards[] = {9, 0x4400, 9, 0x4280, 9, 0x4100, 9, 0};
    for (int version = 1; version <= 3; version++) {
        aclnn_call c = {version, matrix(backwards, 27, 1, 4), .axis = -1, .dst_type = E4M3,
                        .blocksize = 32};
        if (version == 3) c.scale_alg = 1, c.max_low_bound = 0.5;
        fit_outputs(&c);
        c.x.strides = (int64_t[]){0, -2};
        c.x.offset = 7;
        c.y.offset = 1;
        expect(&c, 0, "", __LINE__);
        assert_memory_equal(y, ((uint8_t[]){UNWRITTEN, 0, 72, 96, 120, UNWRITTEN}), 6);
        assert_memory_equal(mxscale, ((uint8_t[]){128, 0, UNWRITTEN}), 3);
    }
}

TEST(nulls_come_before_any_other_fault) {
    for (int version = 1; version <= 3; version++) {
        aclnn_call c = usual(version);
        c.blocksize = 7;
        aclTensor *t = create(&c.x);
        uint64_t size;
        aclOpExecutor *executor;
        assert_int_equal(first_phase(&c, NULL, t, t, &size, &executor), NULLPTR);
        assert_int_equal(first_phase(&c, t, NULL, t, &size, &executor), NULLPTR);
        assert_int_equal(first_phase(&c, t, t, NULL, &size, &executor), NULLPTR);
        assert_int_equal(first_phase(&c, t, t, t, NULL, &executor), NULLPTR);
        assert_int_equal(first_phase(&c, t, t, t, &size, NULL), NULLPTR);
        assert_string_equal(aclGetRecentErrMsg(), "executor is NULL");
        aclDestroyTensor(t);
    }
    assert_int_equal(aclnnDynamicMxQuantV2(NULL, 0, NULL, NULL), NULLPTR);
    TRY(1, NULLPTR, "x has NULL data", c.x.data = NULL, 0);
}

static void set_rank(aclnn_call *c, uint64_t rank) {
    c->x.rank = rank;
    for (uint64_t d = 0; d < rank; d++) c->x.shape[d] = d + 1 < rank ? 1 : 64;
}

TEST(limits_on_x) {
    TAKES(1, c.x.dtype = 0);
    TAKES(1, c.x.dtype = 1);
    for (int dtype = -1; dtype <= 50; dtype++)
        if (dtype != 0 && dtype != 1 && dtype != 27)
            REFUSES(1, "x has", c.x.dtype = (aclDataType)dtype);
    REFUSES_TENSOR("x has format 29", c.x.format = (aclFormat)29);
    TAKES(1, set_rank(&c, 1));
    TAKES(1, set_rank(&c, 7));
    REFUSES(1, "x has rank 0", set_rank(&c, 0));
    REFUSES(1, "x has rank 8", set_rank(&c, 8));
    REFUSES(1, "x has rank 11", set_rank(&c, 11));
    REFUSES(1, "negative dimension", c.x.shape[0] = -4);
    REFUSES_TENSOR("x has offset -1", c.x.offset = -1);
    REFUSES_TENSOR("x has offset", c.x.offset = INT64_MAX);

    TAKES(1, c.x.shape[1] = 63, c.dst_type = E4M3);
    TAKES(1, c.x.shape[0] = 3, c.axis = 0);
    REFUSES(1, "must be even", c.x.shape[1] = 63);
    REFUSES(1, "must be even", c.x.shape[1] = 63, c.axis = 0, c.dst_type = E1M2);
    TAKES(1, c.x.dtype = 0, c.x.shape[1] = 32);
    REFUSES(1, "32 or more", c.x.dtype = 0, c.x.shape[1] = 30);
    REFUSES(1, "32 or more", c.x.dtype = 0, c.axis = 0);
    REFUSES(1, "f32 needs 32", c.x.dtype = 0, c.blocksize = 64);
}

TEST(limits_on_attributes) {
    TAKES(1, c.axis = -2);
    TAKES(1, c.axis = 1);
    REFUSES(1, "axis is 2", c.axis = 2);
    REFUSES(1, "axis is -3", c.axis = -3);
    REFUSES(1, "axis is 4294967296", c.axis = INT64_C(1) << 32);
    TAKES(1, c.round_mode = NULL, c.dst_type = E4M3);
    TAKES(1, c.round_mode = "floor");
    TAKES(1, c.round_mode = "round", c.dst_type = E1M2);
    REFUSES(1, "\"RINT\"", c.round_mode = "RINT");
    REFUSES(1, "round_mode is \"\"", c.round_mode = "");
    REFUSES(1, "only rint", c.round_mode = "floor", c.dst_type = E4M3);
    REFUSES(1, "only rint", c.round_mode = "round", c.dst_type = E5M2);
    for (int type = 37; type <= 39; type++) REFUSES(1, "dst_type is", c.dst_type = type);
    REFUSES(1, "dst_type is 2", c.dst_type = 2);
    REFUSES_TENSOR("dst_type is", c.dst_type += INT64_C(1) << 32);
    TAKES(1, c.blocksize = 96);
    TAKES(1, c.blocksize = 1024);
    static const int64_t blocks[] = {-32, 0, 16, 48, 1056, (INT64_C(1) << 32) + 32};
    for (int i = 0; i < COUNT(blocks); i++) REFUSES(1, "blocksize is", c.blocksize = blocks[i]);
}

TEST(each_algorithm_has_its_versions_and_formats) {
    static const int types[] = {E5M2, E4M3, E2M1, E1M2};
    /* The first version that takes it, by dstType and scaleAlg from -1 to 4. */
    static const int since[4][6] = {
        {0, 1, 1, 0, 0, 0}, {0, 1, 1, 0, 0, 0}, {0, 1, 0, 2, 3, 0}, {0, 1}};
    for (int i = 0; i < 4 * 6 * 3; i++) {
        aclnn_call c = usual(1 + i % 3);
        c.scale_alg = i / 3 % 6 - 1;
        c.dst_type = types[i / 18];
        if (c.scale_alg == 3) c.blocksize = 16;
        fit_outputs(&c);
        const int first = since[i / 18][c.scale_alg + 1];
        expect(&c, first && c.version >= first ? 0 : INVALID, "lg is", __LINE__);
    }
    REFUSES(2, "scale_alg 2 needs 32", c.scale_alg = 2, c.blocksize = 64);
    REFUSES(3, "scale_alg 3 needs 16", c.scale_alg = 3);
#define ALG3 c.scale_alg = 3, c.blocksize = 16
    TAKES(3, ALG3, c.round_mode = "floor", c.max_low_bound = 2, c.axis = 1);
    REFUSES(3, "f32", ALG3, c.x.dtype = 0);
    REFUSES(3, "needs the last", ALG3, c.axis = 0);
    REFUSES(3, "dst_type_max is 6", ALG3, c.dst_type_max = 6);
}

TEST(doubles_are_narrowed_and_then_checked) {
    static const double maxima[] = {6, 12, 6 - 1e-9, 12 + 1e-9, 1e-60};
    static const double bad_maxima[] = {5.99, 12.01, -6, 1e-9, (double)NAN, HUGE_VAL};
    for (int algorithm = 0; algorithm <= 2; algorithm += 2) {
        for (int i = 0; i < COUNT(maxima); i++)
            TAKES(2, c.scale_alg = algorithm, c.dst_type_max = maxima[i]);
        for (int i = 0; i < COUNT(bad_maxima); i++)
            REFUSES(2, "dst_type_max is", c.scale_alg = algorithm, c.dst_type_max = bad_maxima[i]);
        TAKES(3, c.scale_alg = algorithm, c.max_low_bound = 1e-60);
        REFUSES(3, "max_low_bound is 0.5", c.scale_alg = algorithm, c.max_low_bound = 0.5);
    }
#define ALG1 c.scale_alg = 1, c.dst_type = E4M3
    static const double bad_bounds[] = {-1e-30, (double)NAN, HUGE_VAL, 1e39};
    TAKES(3, ALG1, c.max_low_bound = -1e-60, c.dst_type_max = 7);
    for (int i = 0; i < COUNT(bad_bounds); i++)
        REFUSES(3, "max_low_bound is", ALG1, c.max_low_bound = bad_bounds[i]);
}

TEST(limits_on_outputs) {
    static const int64_t padded[] = {128, 1}, spread[] = {4, 4, 1};
    REFUSES_TENSOR("has dtype e1m2; it must be e2m1", c.y.dtype = (aclDataType)E1M2);
    REFUSES_TENSOR("it must be [4, 64]", c.y.shape[1] = 32);
    REFUSES_TENSOR("is strided", c.y.strides = padded);
    REFUSES_TENSOR("yOut has format", c.y.format = (aclFormat)0);
    REFUSES_TENSOR("whole byte", c.y.offset = 1);
    REFUSES_TENSOR("it must be e8m0", c.mxscale.dtype = (aclDataType)4);
    REFUSES_TENSOR("it must be [4, 1, 2]", c.mxscale.rank = 2, c.mxscale.shape[1] = 2);
    REFUSES_TENSOR("is strided", c.mxscale.strides = spread);
    REFUSES_TENSOR("mxscaleOut has format", c.mxscale.format = (aclFormat)0);
}

TEST(an_empty_tensor_is_checked_and_writes_nothing) {
    TAKES(1, c.x.shape[0] = 0, c.x.data = NULL);
    assert_true(y[0] == UNWRITTEN && mxscale[0] == UNWRITTEN);
    TAKES(1, c.x.shape[1] = 0);
    assert_true(y[0] == UNWRITTEN && mxscale[0] == UNWRITTEN);
    REFUSES(1, "blocksize", c.x.shape[0] = 0, c.blocksize = 8);
}

TEST(the_runtime) {
    aclrtStream stream = NULL;
    void *device;
    char text[4] = "";
    assert_int_equal(aclInit("no such file") | aclrtSetDevice(7) | aclrtCreateStream(&stream), 0);
    assert_non_null(stream);
    assert_int_equal(aclrtMalloc(&device, 4, ACL_MEM_MALLOC_HUGE_ONLY), 0);
    assert_int_equal((uintptr_t)device % 64, 0);
    assert_int_equal(aclrtMemcpy(device, 4, "abc", 4, ACL_MEMCPY_HOST_TO_DEVICE), 0);
    assert_int_equal(aclrtMemcpy(text, 3, device, 4, ACL_MEMCPY_DEVICE_TO_HOST), 100000);
    assert_int_equal(aclrtMemcpy(text, 4, NULL, 4, ACL_MEMCPY_DEFAULT), 100000);
    assert_int_equal(aclrtMemcpy(text, 4, device, 2, ACL_MEMCPY_DEVICE_TO_HOST), 0);
    assert_string_equal(text, "ab");
    assert_int_equal(aclrtFree(device) | aclrtSynchronizeStream(NULL), 0);
    assert_int_equal(aclrtDestroyStream((aclrtStream)0xBAD) | aclrtResetDevice(7) | aclFinalize(),
                     0);

    assert_int_equal(aclrtSetDevice(-1), 100000);
    assert_int_equal(aclrtCreateStream(NULL), 100000);
    assert_int_equal(aclrtMalloc(NULL, 4, ACL_MEM_MALLOC_HUGE_FIRST), 100000);
    assert_null(aclCreateTensor(NULL, 1, ACL_BF16, NULL, 0, ACL_FORMAT_ND, NULL, 0, text));
}

/* The environment is read once, so CMake also runs this test alone, with a tier that is none. */
TEST(an_unusable_platform) {
    const char *tier = getenv("MXKIT_ISA");
    TRY(1, tier && strcmp(tier, "ascend") == 0 ? 361001 : 0, "MXKIT_ISA", 0, 0);
}

TEST_MAIN(RUN(the_documented_answer_from_a_strided_x), RUN(nulls_come_before_any_other_fault),
          RUN(limits_on_x), RUN(limits_on_attributes),
          RUN(each_algorithm_has_its_versions_and_formats),
          RUN(doubles_are_narrowed_and_then_checked), RUN(limits_on_outputs),
          RUN(an_empty_tensor_is_checked_and_writes_nothing), RUN(the_runtime),
          RUN(an_unusable_platform))
