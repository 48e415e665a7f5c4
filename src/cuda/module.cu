/* The plug-in: the table of kernels, each of which runs on its tensors' device. */
#include <cstdarg>
#include <cstdio>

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
static int device_of(const mxk_norm_job &job) { return job.x->device.index; }
static int device_of(const mxk_copy_job &job) { return job.source->device.index; }
static int device_of(const mxk_index_job &job) { return job.out->device.index; }

template <class Job, mxk_status DRIVER(const mxk_context *, const Job &)>
static mxk_status on_its_device(const mxk_context *context, const void *given) {
    const Job &job = *static_cast<const Job *>(given);
    int callers;
    CUDA_TRY(cudaGetDevice, &callers);
    if (callers == device_of(job)) return DRIVER(context, job);
    CUDA_TRY(cudaSetDevice, device_of(job));
    const mxk_status status = DRIVER(context, job);
    CUDA_TRY(cudaSetDevice, callers);
    return status;
}

#define KERNEL(dtype, op, job, driver, scratch) \
    {{op, MXK_DEVICE_CUDA, MXK_LAYOUT_STRIDED, dtype}, on_its_device<job, driver>, NULL, scratch},

// clang-format off
static const mxk_kernel kernels[] = {
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_QUANTIZE, mxk_mx_job, run_mx_quantize, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_DEQUANTIZE, mxk_mx_job, run_mx_dequantize, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RMS_NORM, mxk_norm_job, run_norm, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_LAYER_NORM, mxk_norm_job, run_norm, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RESIDUAL_ADD, mxk_norm_job, run_norm, NULL)
    MXK_EACH_NUMBER(KERNEL, MXK_OP_PUT_ALONG_AXIS, mxk_index_job, run_index, index_scratch)
    MXK_EACH_SIZE(KERNEL, MXK_OP_PUT_ALONG_AXIS, mxk_index_job, run_index, index_scratch)
    MXK_EACH_SIZE(KERNEL, MXK_OP_TAKE_ALONG_AXIS, mxk_index_job, run_index, index_scratch)
    MXK_EACH_SIZE(KERNEL, MXK_OP_BROADCAST_COPY, mxk_copy_job, run_copy, NULL)
};
// clang-format on

MXK_PLUGIN("cuda", kernels, keep_host);
