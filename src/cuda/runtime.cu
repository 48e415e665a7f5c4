#include "cuda/runtime.cuh"

mxk_status from_cuda(cudaError_t error, const char *what) {
    if (error == cudaSuccess) return MXK_OK;
    (void)cudaGetLastError(); /* or CUB would later take it for one of its own */
    const char *const text = cudaGetErrorString(error);
    switch (error) {
    case cudaErrorMemoryAllocation: return MXK_FAIL(MXK_ERROR_MEMORY, "%s: %s", what, text);
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
        return MXK_FAIL(MXK_ERROR_DRIVER, "there is no NVIDIA driver for CUDA %d or later (%s)",
                        CUDART_VERSION / 1000, text);
    case cudaErrorNoKernelImageForDevice:
        return MXK_FAIL(MXK_ERROR_DRIVER, "the CUDA module was not built for this GPU (%s)", text);
    default: return MXK_FAIL(MXK_ERROR_DRIVER, "%s failed: %s", what, text);
    }
}

mxk_status require_aligned(std::initializer_list<const mxk_tensor *> tensors) {
    for (const mxk_tensor *tensor : tensors)
        if (tensor && mxk_numel(tensor) &&
            !is_aligned(tensor->data, mxk_bytes_of(1, tensor->dtype)))
            return MXK_FAIL(MXK_ERROR_UNSUPPORTED,
                            "the %s tensor at %p is not aligned to its elements, as CUDA needs",
                            mxk_dtype_name(tensor->dtype), tensor->data);
    return MXK_OK;
}

mxk_status acquire_scratch(const mxk_context *context, int64_t bytes, uint8_t **scratch) {
    void *memory = context->scratch;
    if (memory && context->scratch_bytes < scratch_need(bytes))
        return MXK_FAIL(MXK_ERROR_MEMORY, "context->scratch_bytes is %zu; this call needs %zu",
                        context->scratch_bytes, scratch_need(bytes));
    if (!memory) CUDA_TRY(cudaMallocAsync, &memory, size_t(bytes), stream_of(context));
    const uintptr_t skipped = -reinterpret_cast<uintptr_t>(memory) % SCRATCH_ALIGNMENT;
    *scratch = static_cast<uint8_t *>(memory) + (context->scratch ? skipped : 0);
    return MXK_OK;
}

mxk_status zero(const mxk_context *context, const mxk_tensor &tensor) {
    if (mxk_numel(&tensor))
        CUDA_TRY(cudaMemsetAsync, tensor.data, 0, mxk_nbytes(&tensor), stream_of(context));
    return MXK_OK;
}

mxk_status fetch(const mxk_context *context, void *to, const void *from, int64_t bytes) {
    CUDA_TRY(cudaMemcpyAsync, to, from, size_t(bytes), cudaMemcpyDeviceToHost, stream_of(context));
    CUDA_TRY(cudaStreamSynchronize, stream_of(context));
    return MXK_OK;
}

mxk_status refuse_capture(const mxk_context *context, const char *what) {
    cudaStreamCaptureStatus status;
    CUDA_TRY(cudaStreamIsCapturing, stream_of(context), &status);
    if (status == cudaStreamCaptureStatusNone) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_UNSUPPORTED,
                    "a CUDA graph cannot capture this call, which waits for its check of the %s",
                    what);
}
