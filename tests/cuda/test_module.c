/* What only tensors on a device can show. The kernels' results are tested through relay.c. */
#include <math.h>

#include <cuda_runtime_api.h>

#include "support/index_checks.h"
#include "support/oracle.h"
#include "support/refusals.h"
#ifdef EMULATED
#include "emulation/faults.h"
#endif

#define MUST(call) assert_int_equal(call, cudaSuccess)

static mxk_context context = MXK_CONTEXT;
static int device;
static void *allocations[16];
static int allocation_count;

/* The last device, which is not the current one if there are several. */
static int set_up(void **state) {
    assert_ok(mxk_plugin_load(MODULE));
    MUST(cudaGetDeviceCount(&device));
    MUST(cudaSetDevice(--device));
    MUST(cudaStreamCreateWithFlags((cudaStream_t *)&context.stream, cudaStreamNonBlocking));
    memset(memory, UNWRITTEN, sizeof memory);
    return restart_random(state);
}

static void free_device_memory(void) {
    while (allocation_count) MUST(cudaFreeAsync(allocations[--allocation_count], context.stream));
    MUST(cudaStreamSynchronize(context.stream));
}

static int tear_down(void **state) {
    free_device_memory();
    MUST(cudaStreamDestroy(context.stream));
    return free_guarded_after_test(state);
}

/* A contiguous view's twin, with its elements if it has any. */
static mxk_tensor on_device(mxk_tensor view) {
    void **twin = &allocations[allocation_count++];
    MUST(cudaMallocAsync(twin, mxk_nbytes(&view), context.stream));
    if (view.data)
        MUST(cudaMemcpyAsync(*twin, view.data, mxk_nbytes(&view), cudaMemcpyHostToDevice,
                             context.stream));
    view.data = *twin;
    view.device = (mxk_device){MXK_DEVICE_CUDA, device};
    return view;
}

static void expect_on_device(const void *data, const void *expected, size_t bytes) {
    uint8_t *got = guarded((int64_t)bytes);
    MUST(cudaMemcpyAsync(got, data, bytes, cudaMemcpyDeviceToHost, context.stream));
    MUST(cudaStreamSynchronize(context.stream));
    assert_bytes(got, expected, (int64_t)bytes, "on the device");
}

#define EXPECT(tensor, type, ...) \
    expect_on_device((tensor).data, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define VECTOR(dtype, type, ...) \
    on_device(mxk_vector((type[]){__VA_ARGS__}, dtype, COUNT(((type[]){__VA_ARGS__}))))

TEST(the_callers_device_stays_current) {
    mxk_tensor x = VECTOR(MXK_I32, int32_t, 7), out = VECTOR(MXK_I32, int32_t, 0, 0);
    int current;
    MUST(cudaSetDevice(0));
    assert_ok(mxk_broadcast_copy(&context, &x, &out));
    MUST(cudaGetDevice(&current));
    assert_int_equal(current, 0);
    MUST(cudaSetDevice(device));
    EXPECT(out, int32_t, 7, 7);
    x.device.index = out.device.index = device + 1;
    REFUSES(mxk_broadcast_copy, (&context, &x, &out), MXK_ERROR_DRIVER, "cudaSetDevice failed");

    /* That error is over, and the sort does not meet it again. */
    const mxk_tensor at = VECTOR(MXK_I32, int32_t, 1, 1);
    x.device.index = out.device.index = device;
    assert_ok(mxk_put_along_axis(&context, &out, &at, &x,
                                 &(mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_ADD), &out));
    EXPECT(out, int32_t, 7, 21);
}

TEST(what_is_refused) {
    const mxk_put_params add = MXK_PUT_PARAMS(0, MXK_REDUCE_ADD);
    mxk_tensor arr = VECTOR(MXK_F32, float, 1, 2), at = VECTOR(MXK_I32, int32_t, 0, 1);
    mxk_tensor values = mxk_vector((float[]){5, 6}, MXK_F32, 2);
#define PUT(...) REFUSES(mxk_put_along_axis, (&own, &arr, &at, &values, &add, &arr), __VA_ARGS__)
    mxk_context own = context;
    PUT(MXK_ERROR_DEVICE, "values is on cpu:0");
    values = on_device(values);
    own.scratch = on_device(mxk_vector(NULL, MXK_U8, 300)).data;
    own.scratch_bytes = 300;
    PUT(MXK_ERROR_MEMORY, "scratch_bytes is 300");
    own = context;
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(context.stream, cudaStreamCaptureModeGlobal));
    PUT(MXK_ERROR_UNSUPPORTED, "a CUDA graph cannot capture");
    MUST(cudaStreamEndCapture(context.stream, &graph));
    MUST(cudaGraphDestroy(graph));
    values = on_device(mxk_vector(NULL, MXK_F32, 3));
    values.data = (char *)values.data + 2, values.shape[0] = 2;
    PUT(MXK_ERROR_UNSUPPORTED, "not aligned");
    EXPECT(arr, float, 1, 2);
}

TEST(a_bad_global_scale_on_the_device_gives_nan) {
    const float bad[] = {0, -1, NAN, INFINITY, 1e-40F};
    for (int i = 0; i < COUNT(bad); i++, free_device_memory()) {
        const mxk_tensor x = VECTOR(MXK_F32, float, 1, 2), global = VECTOR(MXK_F32, float, bad[i]);
        const mxk_tensor data = on_device(mxk_vector(NULL, MXK_E2M1, 2));
        const mxk_tensor scales = VECTOR(MXK_E4M3, uint8_t, 0x38);
        mxk_mx_params params = MXK_NVFP4_PARAMS;
        params.global_scale = &global;
        assert_ok(mxk_mx_quantize(&context, &x, &params, &data, &scales));
        EXPECT(scales, uint8_t, 0x7F);
        const mxk_tensor one = VECTOR(MXK_E4M3, uint8_t, 0x38);
        assert_ok(mxk_mx_dequantize(&context, &data, &one, &params, &x));
        EXPECT(x, uint32_t, 0x7FC00000, 0x7FC00000);
    }
}

/* Two rows of 32 bf16, more than 2^32 bytes and 2^31 elements apart. */
TEST(offsets_have_64_bits) {
    const int64_t pitch = (INT64_C(1) << 31) + 64;
    mxk_tensor far = on_device(mxk_vector(NULL, MXK_BF16, pitch + 32));
    far.rank = 2;
    far.shape[0] = 2, far.shape[1] = 32, far.strides[0] = pitch, far.strides[1] = 1;
    const uint16_t *second = (const uint16_t *)far.data + pitch;
    const mxk_tensor one = VECTOR(MXK_BF16, uint16_t, 0x3F80);
    const mxk_tensor at = on_device(mxk_matrix((int64_t[]){1, -1, 1}, MXK_I64, 3, 1));
    const mxk_put_params add = MXK_PUT_PARAMS(0, MXK_REDUCE_ADD);
    assert_ok(mxk_broadcast_copy(&context, &one, &far));
    assert_ok(mxk_put_along_axis(&context, &far, &at, &one, &add, &far));
    expect_on_device(second + 31, &(uint16_t){0x4080}, 2); /* 4 */

    const mxk_mx_params mx = MXK_MX_PARAMS(MXK_E4M3);
    const mxk_tensor data = on_device(mxk_matrix(NULL, MXK_E4M3, 2, 32));
    const mxk_tensor scales = on_device(mxk_matrix(NULL, MXK_E8M0, 2, 1));
    assert_ok(mxk_mx_quantize(&context, &far, &mx, &data, &scales));
    EXPECT(scales, uint8_t, 127 - 8, 127 - 6);
    assert_ok(mxk_rms_norm(&context, &far, &(mxk_norm_params)MXK_NORM_PARAMS(0), &far));
    expect_on_device(second, &(uint16_t){0x3F80}, 2);
}

/* Any order gives the same on these: sums and products stay whole and small. */
static mxk_reduce reduce;

static void order_blind(mxk_dtype dtype, void *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        oracle_store_number(dtype, elements, i,
                            reduce == MXK_REDUCE_MUL ? 2 * random_below(2) - 1
                                                     : random_between(1, 3));
}

TEST(unordered_puts) {
    for (int trial = 0; trial < 400; trial++, free_device_memory(), free_guarded()) {
        mxk_dtype dtype;
        mxk_put_params params = random_put_params(0, &dtype);
        params.ordered = 0;
        reduce = params.reduce;
        const int64_t width = random_below(2) ? 32 : random_between(1, 40),
                      length = random_between(1, 9);
        const int64_t updates[] = {random_between(1, 60), width}, rows[] = {*updates, 1};
        set_index_length(length);
        const mxk_tensor arr =
            filled(dtype, 2, (int64_t[]){length, width}, reduce ? order_blind : random_numbers);
        const mxk_tensor indices =
            filled(MXK_I32, 2, random_below(2) ? updates : rows, random_indices);
        const mxk_tensor values = reduce ? filled(dtype, 2, updates, order_blind)
                                         : filled(dtype, 1, &width, random_numbers);
        const mxk_tensor out = on_device(arr), at = on_device(indices), from = on_device(values);
        assert_ok(mxk_put_along_axis(&context, &out, &at, &from, &params, &out));
        oracle_put(&indices, &values, &params, &arr);
        expect_on_device(out.data, arr.data, mxk_nbytes(&arr));
    }
}

TEST(nan_does_not_hang_an_unordered_put) {
    mxk_put_params params = MXK_PUT_PARAMS(0, MXK_REDUCE_AMAX);
    params.include_self = params.ordered = 0;
    const mxk_tensor arr = VECTOR(MXK_F32, float, 0), at = VECTOR(MXK_I64, int64_t, 0, 0, 0);
    const mxk_tensor values = VECTOR(MXK_F32, float, 4, NAN, 5);
    assert_ok(mxk_put_along_axis(&context, &arr, &at, &values, &params, &arr));
    EXPECT(arr, float, NAN);
}

#ifdef EMULATED
/* Each call of the runtime fails in turn, until there is no more to fail. */
#define CHECK_EVERY_STATUS(call)                                          \
    for (int calls = 0;; calls++) {                                       \
        emulator_fail_after(calls);                                       \
        const mxk_status status = call;                                   \
        const bool has_failed = emulator_fail_after(-1) < 0;              \
        assert_int_equal(status, has_failed ? MXK_ERROR_DRIVER : MXK_OK); \
        if (!has_failed) break;                                           \
    }

TEST(every_status_is_checked) {
    const mxk_tensor x = VECTOR(MXK_F32, float, 1, 2), out = VECTOR(MXK_F32, float, 0, 0);
    const mxk_tensor at = VECTOR(MXK_I32, int32_t, 1), global = VECTOR(MXK_F32, float, 1);
    const mxk_tensor data = on_device(mxk_vector(NULL, MXK_E2M1, 2));
    const mxk_tensor scales = on_device(mxk_vector(NULL, MXK_E4M3, 512));
    const mxk_tensor number = mxk_vector(&(float){3}, MXK_F32, 1);
    mxk_mx_params mx = MXK_NVFP4_PARAMS;
    mx.scale_layout = MXK_SCALE_LAYOUT_SWIZZLED, mx.global_scale_out = &global;
    CHECK_EVERY_STATUS(mxk_mx_quantize(&context, &x, &mx, &data, &scales))
    mx.global_scale = &number;
    mxk_norm_params norm = MXK_NORM_PARAMS(0);
    norm.mx_quant = &mx, norm.scales = &scales;
    CHECK_EVERY_STATUS(mxk_rms_norm(&context, &x, &norm, &data))
    mx.global_scale_out = NULL;
    CHECK_EVERY_STATUS(mxk_mx_dequantize(&context, &data, &scales, &mx, &out))
    mxk_put_params put = MXK_PUT_PARAMS(0, MXK_REDUCE_ADD);
    for (put.ordered = put.include_self = 0; put.ordered < 2; put.ordered++)
        CHECK_EVERY_STATUS(mxk_put_along_axis(&context, &x, &at, &number, &put, &out))
}
#endif

#define ON_DEVICE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#ifdef EMULATED
#define IF_EMULATED(name) ON_DEVICE(name)
#else
#define IF_EMULATED(name)
#endif

TEST_MAIN(ON_DEVICE(the_callers_device_stays_current), ON_DEVICE(what_is_refused),
          ON_DEVICE(a_bad_global_scale_on_the_device_gives_nan), ON_DEVICE(offsets_have_64_bits),
          ON_DEVICE(unordered_puts), ON_DEVICE(nan_does_not_hang_an_unordered_put),
          IF_EMULATED(every_status_is_checked))
