/* Views, contexts, CPU detection, threads and the registry. */
#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/machine.h"
#include "core/parallel.h"
#include "support/mx_checks.h"

TEST(views) {
    mxk_tensor view = mxk_contiguous(NULL, MXK_E2M1, 3, (int64_t[]){3, 1, 5});
    assert_memory_equal(view.strides, ((int64_t[]){5, 5, 1}), 3 * sizeof(int64_t));
    assert_int_equal(mxk_numel(&view), 15);
    assert_int_equal(mxk_nbytes(&view), 8);
    view.strides[1] = -7;
    assert_true(mxk_is_contiguous(&view));
    view.strides[0] = 6;
    assert_false(mxk_is_contiguous(&view));
    view.shape[2] = 0;
    assert_true(mxk_is_contiguous(&view));

    view = mxk_contiguous(NULL, MXK_F32, 0, NULL);
    assert_int_equal(mxk_nbytes(&view), 4);
    view = mxk_matrix(NULL, MXK_F32, INT64_MAX, INT64_MAX);
    assert_int_equal(mxk_nbytes(&view), 0);
    assert_int_equal(mxk_nbytes(NULL), 0);
    assert_string_equal(mxk_dtype_name((mxk_dtype)-1), "unknown");
}

TEST(x86_tiers_need_every_feature_and_the_os) {
    /* Leaf 1 ECX, leaf 7 EBX and ECX, built from the bit numbers in Intel's manual. */
    const uint32_t avx = 0x18000000, fma_f16c = 0x20001000, avx2 = 0x20, f = 0x10000,
                   dq_bw_vl = 0xC0020000, vbmi = 2;
    const uint32_t leaf1 = avx | fma_f16c, leaf7 = avx2 | f | dq_bw_vl;
    assert_int_equal(mxk_x86_isa(leaf1, leaf7, vbmi, 0xE7), MXK_ISA_AVX512_VBMI);
    assert_int_equal(mxk_x86_isa(leaf1, leaf7, 0, 0xE7), MXK_ISA_AVX512);
    assert_int_equal(mxk_x86_isa(leaf1, avx2 | f, 0, 0xE7), MXK_ISA_AVX2);
    assert_int_equal(mxk_x86_isa(leaf1, leaf7, vbmi, 0x07), MXK_ISA_AVX2);
    assert_int_equal(mxk_x86_isa(leaf1, leaf7, vbmi, 0x03), MXK_ISA_SCALAR);
    assert_int_equal(mxk_x86_isa(avx, avx2, 0, 0x07), MXK_ISA_SCALAR);
    assert_int_equal(mxk_x86_isa(leaf1, 0, 0, 0x07), MXK_ISA_SCALAR);
}

TEST(a_cap_never_raises_the_tier) {
    assert_int_equal(mxk_isa_cap(MXK_ISA_AVX512_VBMI, MXK_ISA_AVX2), MXK_ISA_AVX2);
    assert_int_equal(mxk_isa_cap(MXK_ISA_AVX2, MXK_ISA_AVX512), MXK_ISA_AVX2);
    assert_int_equal(mxk_isa_cap(MXK_ISA_AVX512, MXK_ISA_BEST), MXK_ISA_AVX512);
    assert_int_equal(mxk_isa_cap(MXK_ISA_AVX512, MXK_ISA_NEON), MXK_ISA_SCALAR);
}

TEST(the_registry_lists_each_op_and_dtype_with_its_tier) {
    FOR_EACH_TIER (context) {
        static const char *const ops[] = {"mx_quantize",    "mx_dequantize",  "rms_norm",
                                          "layer_norm",     "put_along_axis", "take_along_axis",
                                          "broadcast_copy", "residual_add"};
        unsigned dtypes[COUNT(ops)] = {0};
        mxk_kernel_info info = MXK_KERNEL_INFO;
        for (int i = 0; i < mxk_kernel_count(); i++) {
            assert_ok(mxk_kernel_describe(&context, i, &info));
            assert_string_equal(info.variant, mxk_isa_name(context.max_isa));
            for (int op = 0; op < COUNT(ops); op++)
                if (strcmp(info.op, ops[op]) == 0) dtypes[op] |= 1U << info.dtype;
        }
        enum {
            FLOATS = 1 << MXK_F32 | 1 << MXK_F16 | 1 << MXK_BF16,
            NUMBERS = FLOATS | 1 << MXK_F64 | 1 << MXK_I8 | 1 << MXK_U8 | 1 << MXK_I16 |
                      1 << MXK_I32 | 1 << MXK_I64,
            BITS = 31 << MXK_BITS8,
        };
        const unsigned expected[] = {FLOATS,         FLOATS, FLOATS, FLOATS,
                                     NUMBERS | BITS, BITS,   BITS,   FLOATS};
        assert_memory_equal(dtypes, expected, sizeof dtypes);
        assert_int_equal(mxk_kernel_describe(&context, mxk_kernel_count(), &info), MXK_ERROR_VALUE);
        assert_int_equal(mxk_kernel_describe(&context, -1, &info), MXK_ERROR_VALUE);
    }
}

TEST(structs_of_another_size) {
    for (int step = -8; step <= 8; step += 16) {
        mxk_context context = MXK_CONTEXT, other = MXK_CONTEXT;
        mxk_kernel_info info = MXK_KERNEL_INFO;
        other.size += (size_t)step, info.size += (size_t)step;
        assert_int_equal(mxk_context_resolve(&other, &context), MXK_ERROR_VALUE);
        assert_int_equal(mxk_context_resolve(&context, &other), MXK_ERROR_VALUE);
        assert_int_equal(mxk_kernel_describe(NULL, 0, &info), MXK_ERROR_VALUE);
        assert_non_null(strstr(mxk_last_error(), "build against this version's headers"));
        assert_null(info.op);
    }
}

static void count_visits(void *argument, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) ((uint8_t *)argument)[i]++;
}

static void count_tasks(void *pool, int count, mxk_task_fn *task, void *argument) {
    *(int *)pool += count;
    run_backwards(NULL, count, task, argument);
}

TEST(parallel_for_visits_each_index_once) {
    for (int round = 0; round < 500; round++) {
        int tasks = 0;
        const int count = random_below(200), grain = random_between(1, 40);
        mxk_context context = {sizeof context, random_between(1, 9),
                               MXK_ISA_BEST,   round % 2 ? count_tasks : NULL,
                               &tasks,         NULL,
                               NULL,           0};
        assert_ok(mxk_context_resolve(&context, &context));
        uint8_t visits[200] = {0};
        mxk_parallel_for(&context, count, grain, count_visits, visits);
        for (int i = 0; i < COUNT(visits); i++) assert_int_equal(visits[i], i < count);
        assert_true(tasks <= context.threads && tasks <= count / grain);
    }
}

/* A call that is large enough for threads, on subnormals, with the oracle's result. */
typedef struct sample {
    mxk_mx_params params;
    mxk_tensor x, data, scales;
    uint8_t *codes, *scale_bytes;
} sample;

static sample make_sample(int64_t rows) {
    sample s = {.params = MXK_MX_PARAMS(MXK_E4M3), .x = mxk_matrix(NULL, MXK_F32, rows, 1024)};
    s.params.scale_rule = MXK_SCALE_RCEIL;
    assert_ok(mxk_mx_quantize_infer(&s.x, &s.params, &s.data, &s.scales));
    allocate(&s.x);
    allocate(&s.data);
    allocate(&s.scales);
    random_values(MXK_F32, s.x.data, mxk_numel(&s.x));
    for (int64_t i = 0; i < mxk_numel(&s.x); i++)
        if (i % 1024 < 64) oracle_store(MXK_F32, s.x.data, i, random_between(-999, 999) * 1e-41);
    s.codes = guarded(mxk_numel(&s.x));
    s.scale_bytes = guarded(mxk_numel(&s.scales));
    oracle_quantize(&s.x, &s.params, 1, s.codes, s.scale_bytes);
    return s;
}

static bool sample_is_right(const sample *s, const mxk_context *context) {
    memset(s->data.data, UNWRITTEN, mxk_nbytes(&s->data));
    return mxk_mx_quantize(context, &s->x, &s->params, &s->data, &s->scales) == MXK_OK &&
           memcmp(s->data.data, s->codes, mxk_nbytes(&s->data)) == 0 &&
           memcmp(s->scales.data, s->scale_bytes, mxk_nbytes(&s->scales)) == 0;
}

TEST(only_large_calls_go_to_the_hosts_scheduler) {
    int tasks = 0;
    const mxk_context context = {sizeof context, 3,    MXK_ISA_BEST, count_tasks,
                                 &tasks,         NULL, NULL,         0};
    const sample small = make_sample(4), large = make_sample(512);
    assert_true(sample_is_right(&small, &context));
    assert_int_equal(tasks, 0);
    assert_true(sample_is_right(&large, &context));
    assert_int_equal(tasks, 3);
}

/* As a host's worker threads would, each task starts in the host's mode. */
static void run_upset(void *pool, int count, mxk_task_fn *task, void *argument) {
    upset_floating_point();
    run_backwards(pool, count, task, argument);
}

TEST(the_callers_floating_point_mode_is_ignored_and_kept) {
    const sample s = make_sample(256);
    FOR_EACH_TIER (context) {
        context.parallel_for = run_upset;
        for (context.threads = 1; context.threads <= 2; context.threads++) {
            upset_floating_point();
            feclearexcept(FE_ALL_EXCEPT);
            const bool right = sample_is_right(&s, &context);
            const int raised = fetestexcept(FE_ALL_EXCEPT);
            const volatile float one = 1, tiny = 1e-20F;
            const volatile float sum = one + tiny;
            fesetenv(FE_DFL_ENV);
            assert_true(right && !raised && sum > 1);
        }
    }
}

TEST(a_forked_child_does_not_hang) {
    const sample s = make_sample(512);
    assert_true(sample_is_right(&s, NULL));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(sample_is_right(&s, NULL) ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Returns its argument if all went well. */
static void *call_and_fail(void *argument) {
    const sample *s = argument;
    bool right = *mxk_last_error() == '\0';
    for (int i = 0; i < 20; i++) right &= sample_is_right(s, NULL);
    right &= mxk_mx_quantize(NULL, NULL, &s->params, &s->data, &s->scales) == MXK_ERROR_NULL;
    return right ? argument : NULL;
}

TEST(concurrent_callers_have_their_own_messages) {
    sample samples[3];
    pthread_t threads[3];
    assert_int_equal(mxk_context_resolve(NULL, NULL), MXK_ERROR_NULL);
    for (int i = 0; i < COUNT(threads); i++) samples[i] = make_sample(256);
    for (int i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_and_fail, &samples[i]), 0);
    for (int i = 0; i < COUNT(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, &samples[i]);
    }
    assert_string_equal(mxk_last_error(), "mxk_context_resolve: resolved is NULL");
}

TEST_MAIN(RUN(views), RUN(x86_tiers_need_every_feature_and_the_os),
          RUN(a_cap_never_raises_the_tier), RUN(the_registry_lists_each_op_and_dtype_with_its_tier),
          RUN(structs_of_another_size), RUN(parallel_for_visits_each_index_once),
          RUN(only_large_calls_go_to_the_hosts_scheduler),
          RUN(the_callers_floating_point_mode_is_ignored_and_kept),
          RUN(a_forked_child_does_not_hang), RUN(concurrent_callers_have_their_own_messages))
