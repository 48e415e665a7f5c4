/* The plug-in: the table of kernels, each of which runs on its tensors' device. */
#include <cstdarg>
#include <cstdio>

#include <cuda.h>

#include "cuda/drivers.cuh"
#include "cuda/runtime.cuh"

static const mxk_host *host;

static mxk_status keep_host(const mxk_host *given) {
    host = given;
    return MXK_OK;
}

/* For MXK_FAIL. The message belongs to the library that loaded the module. */
void mxk_set_message(const char *format, ...) {
    char text[512];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    host->set_message("%s", text);
}

static int device_of(const mxk_mx_job &job) { return job.source->device.index; }
static int device_of(const mxk_fake_quantize_job &job) { return device_of(job.quantize); }
static int device_of(const mxk_dual_job &job) { return device_of(*mxk_first_of(&job)); }
static int device_of(const mxk_norm_grad_job &job) { return job.h->device.index; }
static int device_of(const mxk_swiglu_job &job) { return job.x->device.index; }
static int device_of(const mxk_swiglu_grad_job &job) { return job.x->device.index; }
static int device_of(const mxk_sum_job &job) { return job.source->device.index; }
static int device_of(const mxk_index_grad_job &job) { return job.arr->device.index; }
static int device_of(const mxk_norm_job &job) { return job.x->device.index; }
static int device_of(const mxk_copy_job &job) { return job.source->device.index; }
static int device_of(const mxk_index_job &job) { return job.out->device.index; }

/* The driver's functions come through the runtime, so that the module loads without a driver. */
template <class Function> static mxk_status find_in_driver(const char *name, Function **found) {
    enum { VERSION = 12000 };
    CUDA_TRY(cudaGetDriverEntryPointByVersion, name, reinterpret_cast<void **>(found), VERSION,
             cudaEnableDefault, nullptr);
    return *found ? MXK_OK : MXK_FAIL(MXK_ERROR_DRIVER, "the NVIDIA driver has no %s", name);
}

/* The caller gets its context back, and not its device: setting a device that was never used would
 * make a context there, of hundreds of megabytes. */
template <class Body> static mxk_status on_device(int device, Body body) {
    static thread_local decltype(&cuCtxGetCurrent) get_context;
    static thread_local decltype(&cuCtxSetCurrent) set_context;
    int devices;
    CUDA_TRY(cudaGetDeviceCount, &devices); /* which starts the driver */
    if (!get_context) MXK_TRY(find_in_driver("cuCtxGetCurrent", &get_context));
    if (!set_context) MXK_TRY(find_in_driver("cuCtxSetCurrent", &set_context));
    CUcontext callers; /* the driver's errors have the runtime's numbers */
    MXK_TRY(from_cuda(cudaError_t(get_context(&callers)), "cuCtxGetCurrent"));
    CUDA_TRY(cudaSetDevice, device);
    const mxk_status status = body();
    MXK_TRY(from_cuda(cudaError_t(set_context(callers)), "cuCtxSetCurrent"));
    return status;
}

template <class Job, mxk_status DRIVER(const mxk_context *, const Job &)>
static mxk_status on_its_device(const mxk_context *context, const void *given) {
    const Job &job = *static_cast<const Job *>(given);
    return on_device(device_of(job), [&] { return DRIVER(context, job); });
}

/* It may depend on the device. Where that cannot be asked, the call itself will say why. */
template <class Job, mxk_status MEASURE(const Job &, int64_t *)>
static size_t scratch_of(const mxk_context *, const void *given) {
    const Job &job = *static_cast<const Job *>(given);
    int64_t bytes = 0;
    const mxk_status status = on_device(device_of(job), [&] { return MEASURE(job, &bytes); });
    return status == MXK_OK && bytes ? scratch_need(bytes) : 0;
}

#define KEY(op, dtype) \
    { op, MXK_DEVICE_CUDA, MXK_LAYOUT_STRIDED, dtype }
#define KERNEL(dtype, op, job, driver) {KEY(op, dtype), on_its_device<job, driver>, NULL, NULL},
#define MEASURED(dtype, op, job, driver, measure) \
    {KEY(op, dtype), on_its_device<job, driver>, NULL, scratch_of<job, measure>},

// clang-format off
static const mxk_kernel kernels[] = {
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_QUANTIZE, mxk_mx_job, run_mx_quantize)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_DEQUANTIZE, mxk_mx_job, run_mx_dequantize)
    MXK_EACH_FLOAT(MEASURED, MXK_OP_MX_FAKE_QUANTIZE, mxk_fake_quantize_job, run_mx_fake_quantize,
                   measure_fake_quantize)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RMS_NORM, mxk_norm_job, run_norm)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_LAYER_NORM, mxk_norm_job, run_norm)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RESIDUAL_ADD, mxk_norm_job, run_norm)
    MXK_EACH_NUMBER(MEASURED, MXK_OP_PUT_ALONG_AXIS, mxk_index_job, run_index, measure_index)
    MXK_EACH_SIZE(MEASURED, MXK_OP_PUT_ALONG_AXIS, mxk_index_job, run_index, measure_index)
    MXK_EACH_SIZE(MEASURED, MXK_OP_TAKE_ALONG_AXIS, mxk_index_job, run_index, measure_index)
    MXK_EACH_SIZE(KERNEL, MXK_OP_BROADCAST_COPY, mxk_copy_job, run_copy)
    MXK_EACH_FLOAT(MEASURED, MXK_OP_RMS_NORM_GRAD, mxk_norm_grad_job, run_norm_grad,
                   measure_norm_grad)
    MXK_EACH_FLOAT(MEASURED, MXK_OP_LAYER_NORM_GRAD, mxk_norm_grad_job, run_norm_grad,
                   measure_norm_grad)
    MXK_EACH_REAL(MEASURED, MXK_OP_PUT_ALONG_AXIS_GRAD, mxk_index_grad_job, run_index_grad,
                  measure_index_grad)
    MXK_EACH_REAL(MEASURED, MXK_OP_TAKE_ALONG_AXIS_GRAD, mxk_index_grad_job, run_index_grad,
                  measure_index_grad)
    MXK_EACH_REAL(KERNEL, MXK_OP_BROADCAST_GRAD, mxk_sum_job, run_sum)
    MXK_EACH_FLOAT(MEASURED, MXK_OP_SWIGLU, mxk_swiglu_job, run_swiglu, measure_swiglu)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_SWIGLU_GRAD, mxk_swiglu_grad_job, run_swiglu_grad)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_QUANTIZE_DUAL, mxk_dual_job, run_mx_dual)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_QUANTIZE_GROUPS, mxk_dual_job, run_mx_dual)
};
// clang-format on

MXK_PLUGIN("cuda", kernels, keep_host);
