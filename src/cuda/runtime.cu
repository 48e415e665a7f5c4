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

mxk_status release_scratch(const mxk_context *context, uint8_t *scratch, mxk_status so_far) {
    const cudaError_t freed =
        context->scratch ? cudaSuccess : cudaFreeAsync(scratch, stream_of(context));
    return so_far != MXK_OK ? so_far : from_cuda(freed, "cudaFreeAsync");
}
