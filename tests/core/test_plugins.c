/* Real shared libraries, from support/plugin.c. A plug-in stays, so these tests go in order. */
#include <pthread.h>
#include <stdatomic.h>

#include "support/refusals.h"
#include "support/ways.h"

#define PLUGIN(kind) PLUGIN_DIR "/plugin_" #kind ".so"

enum { BUILT_IN = 7, FIRST = 1, SECOND = 2 };

static const uint8_t sevens[4] = {BUILT_IN, BUILT_IN, BUILT_IN, BUILT_IN};

/* Who copies two bytes, or -1 if the call fails. */
static int copier(mxk_device_type device, int64_t stride) {
    uint8_t bytes[2] = {0};
    mxk_tensor x = mxk_vector(sevens, MXK_U8, 2), out = mxk_vector(bytes, MXK_U8, 2);
    x.strides[0] = stride;
    x.device.type = out.device.type = device;
    return mxk_broadcast_copy(NULL, &x, &out) == MXK_OK ? bytes[0] : -1;
}

static const double doubles[] = {3, 4, 0, -2};

TEST(a_refused_plugin_registers_nothing) {
    const int count = mxk_kernel_count();
    memset(memory, UNWRITTEN, sizeof memory);
    REFUSES(mxk_plugin_load, (NULL), MXK_ERROR_NULL, "path");
    REFUSES(mxk_plugin_load, (PLUGIN(NONE)), MXK_ERROR_VALUE, "plugin_NONE.so");
    REFUSES(mxk_plugin_load, (PLUGIN_DIR "/libmxkit.so"), MXK_ERROR_VALUE,
            "libmxkit.so is no plug-in");
    REFUSES(mxk_plugin_load, ("libm.so.6"), MXK_ERROR_VALUE, "./libm.so.6");
    REFUSES(mxk_plugin_load, (PLUGIN(OLD)), MXK_ERROR_UNSUPPORTED,
            "built for mxkit 0.1.0, and this is " MXK_VERSION);
    REFUSES(mxk_plugin_load, (PLUGIN(BROKEN)), MXK_ERROR_VALUE, "kernel 2 of signer names no op");
    REFUSES(mxk_plugin_load, (PLUGIN(UNWILLING)), MXK_ERROR_DEVICE, "no card was found");
    REFUSES(mxk_plugin_load, (PLUGIN(SILENT)), MXK_ERROR_DRIVER,
            "mxk_plugin_load: the plug-in signer failed with status 12, and gave no message");
    assert_int_equal(mxk_kernel_count(), count);

    const mxk_tensor x = mxk_matrix(doubles, MXK_F64, 2, 2),
                     out = mxk_matrix(memory, MXK_F64, 2, 2);
    REFUSES(mxk_rms_norm, (NULL, &x, &(mxk_norm_params)MXK_NORM_PARAMS(0), &out), MXK_ERROR_DTYPE,
            "f64");
    assert_int_equal(copier(MXK_DEVICE_CPU, 1), BUILT_IN);
    assert_int_equal(copier(MXK_DEVICE_CUSTOM, 1), -1);
    assert_non_null(strstr(mxk_last_error(), "on device custom"));
}

TEST(a_plugin_overrides_and_adds_a_device_but_a_plan_keeps_its_kernel) {
    uint8_t bytes[2] = {0};
    mxk_tensor x = mxk_vector(sevens, MXK_U8, 2), out = mxk_vector(bytes, MXK_U8, 2);
    mxk_plan *plan;
    assert_ok(mxk_plan_create("broadcast_copy", ARGS(IN("x", &x), OUT("out", &out)), &plan));
    const int count = mxk_kernel_count();
    assert_ok(mxk_plugin_load(PLUGIN(FIRST)));
    assert_ok(mxk_plugin_load(PLUGIN(FIRST)));
    assert_int_equal(mxk_kernel_count(), count + 3);

    assert_int_equal(copier(MXK_DEVICE_CPU, 1), FIRST);
    assert_int_equal(copier(MXK_DEVICE_CPU, 2), BUILT_IN); /* its kernel is for contiguous ones */
    assert_int_equal(copier(MXK_DEVICE_CUSTOM, 2), FIRST);
    assert_int_equal(copier(MXK_DEVICE_CUDA, 1), -1);
    assert_ok(mxk_call(NULL, "paddle.broadcast_tensors", ARGS(IN("X", &x), OUT("Out", &out))));
    assert_int_equal(bytes[0], FIRST);
    assert_ok(mxk_plan_run(NULL, plan, (const void *[]){sevens, bytes}, 2));
    assert_int_equal(bytes[0], BUILT_IN);
    mxk_plan_destroy(plan);

    mxk_kernel_info info = MXK_KERNEL_INFO;
    assert_ok(mxk_kernel_describe(NULL, count - 1, &info));
    assert_null(info.plugin);
    assert_ok(mxk_kernel_describe(NULL, count + 1, &info));
    assert_string_equal(info.plugin, "signer");
    assert_int_equal(info.device, MXK_DEVICE_CUSTOM);
}

TEST(a_plugin_adds_a_dtype) {
    assert_ok(mxk_plugin_load(PLUGIN(FIRST)));
    double shares[4] = {0};
    mxk_tensor x = mxk_matrix(doubles, MXK_F64, 2, 2), out = mxk_matrix(shares, MXK_F64, 2, 2);
    mxk_norm_params params = MXK_NORM_PARAMS(0);
    assert_ok(mxk_rms_norm(NULL, &x, &params, &out));
    assert_true(shares[0] == 0.36 && shares[1] == 0.64 && shares[2] == 0 && shares[3] == 1);

    const mxk_tensor weight = mxk_vector(doubles, MXK_F64, 2);
    memset(memory, UNWRITTEN, sizeof memory);
    out.data = memory;
    REFUSES(mxk_layer_norm, (NULL, &x, &params, &out), MXK_ERROR_DTYPE, "f64");
    params.weight = &weight;
    REFUSES(mxk_rms_norm, (NULL, &x, &params, &out), MXK_ERROR_UNSUPPORTED, "no weight in 64 bits");
    params.bias = &weight;
    REFUSES(mxk_rms_norm, (NULL, &x, &params, &out), MXK_ERROR_UNSUPPORTED,
            "mxk_rms_norm: the plug-in signer failed with status 9, and gave no message");
    x.strides[0] = 0;
    REFUSES(mxk_rms_norm, (NULL, &x, &params, &out), MXK_ERROR_UNSUPPORTED, "serves strided f64");
}

static void *copy_until_replaced(void *last) {
    int who;
    while ((who = copier(MXK_DEVICE_CPU, 1)) == FIRST) atomic_store((atomic_int *)last, who);
    atomic_store((atomic_int *)last, who);
    return NULL;
}

TEST(a_later_plugin_wins_while_calls_go_on) {
    assert_ok(mxk_plugin_load(PLUGIN(FIRST)));
    atomic_int last = 0;
    pthread_t caller;
    assert_int_equal(pthread_create(&caller, NULL, copy_until_replaced, (void *)&last), 0);
    while (!atomic_load(&last)) sched_yield();
    assert_ok(mxk_plugin_load(PLUGIN(SECOND)));
    pthread_join(caller, NULL);
    assert_int_equal(atomic_load(&last), SECOND);
}

TEST_MAIN(RUN(a_refused_plugin_registers_nothing),
          RUN(a_plugin_overrides_and_adds_a_device_but_a_plan_keeps_its_kernel),
          RUN(a_plugin_adds_a_dtype), RUN(a_later_plugin_wins_while_calls_go_on))
