/* The real module, with every GPU hidden or none there. */
#include "support/test.h"

TEST(a_call_says_what_is_missing) {
    assert_int_equal(setenv("CUDA_VISIBLE_DEVICES", "", 1), 0);
    assert_ok(mxk_plugin_load(MODULE));
    mxk_tensor x = mxk_vector(guarded(4), MXK_U8, 4), out = mxk_vector(guarded(4), MXK_U8, 4);
    x.device.type = out.device.type = MXK_DEVICE_CUDA;
    assert_int_equal(mxk_broadcast_copy(NULL, &x, &out), MXK_ERROR_DRIVER);
    assert_true(strstr(mxk_last_error(), "no NVIDIA driver") ||
                strstr(mxk_last_error(), "no CUDA-capable device"));
}

/* As docs/cuda.md lists them. */
static bool is_for_the_cpu_alone(const char *op) {
    static const char *const ops[] = {"mx_matmul", "pack", "unpack", "mx_gptq",
                                      "mx_quantize_two_level"};
    for (int i = 0; i < COUNT(ops); i++)
        if (strcmp(op, ops[i]) == 0) return true;
    return false;
}

TEST(it_has_every_kernel) {
    const int builtin = mxk_kernel_count();
    int next = builtin;
    assert_ok(mxk_plugin_load(MODULE));
    for (int i = 0; i < builtin; i++) {
        mxk_kernel_info cpu = MXK_KERNEL_INFO, gpu = MXK_KERNEL_INFO;
        assert_ok(mxk_kernel_describe(NULL, i, &cpu));
        if (is_for_the_cpu_alone(cpu.op)) continue;
        assert_ok(mxk_kernel_describe(NULL, next++, &gpu));
        assert_true(cpu.device == MXK_DEVICE_CPU && gpu.device == MXK_DEVICE_CUDA);
        assert_true(!strcmp(cpu.op, gpu.op) && !strcmp(cpu.layout, gpu.layout));
        assert_int_equal(cpu.dtype, gpu.dtype);
    }
    assert_int_equal(next, mxk_kernel_count());
}

TEST_MAIN(RUN(it_has_every_kernel), RUN(a_call_says_what_is_missing))
