/* Launches, scratch memory and CUDA's errors. All work goes on the context's stream. */
#ifndef MXKIT_CUDA_RUNTIME_CUH
#define MXKIT_CUDA_RUNTIME_CUH

#include <initializer_list>
#include <type_traits>

#include "cuda/library.cuh"

/* A kernel's arguments, which stay in constant memory even when it takes their address. */
#define ARGUMENTS(type) type const __grid_constant__
#define DEVICE static __device__ __forceinline__
/* What ordinary inputs do not reach. bench/cuda/count.py leaves it out of a kernel's hot path. */
#define COLD static __device__ __noinline__
/* An array stays in registers only if every loop over it is unrolled. */
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

constexpr int WARP = 32, THREADS = 256;

mxk_status from_cuda(cudaError_t error, const char *what);
#define CUDA_TRY(function, ...) MXK_TRY(from_cuda(function(__VA_ARGS__), #function))

inline cudaStream_t stream_of(const mxk_context *context) {
    return static_cast<cudaStream_t>(context->stream);
}

/* Starts at least `count` threads, in blocks of `threads`. */
template <class Parameter, class Arguments>
mxk_status launch(const mxk_context *context, void (*kernel)(Parameter), int64_t count,
                  const Arguments &arguments, int threads = THREADS) {
    static_assert(std::is_same_v<std::decay_t<Parameter>, Arguments>);
    const int64_t blocks = mxk_div_up(count, threads);
    if (blocks > INT32_MAX) return MXK_FAIL(MXK_ERROR_OVERFLOW, "no CUDA grid is that large");
    void *pointer = const_cast<Arguments *>(&arguments);
    if (blocks > 0)
        CUDA_TRY(cudaLaunchKernel, kernel, dim3(unsigned(blocks)), dim3(unsigned(threads)),
                 &pointer, 0, stream_of(context));
    return MXK_OK;
}

DEVICE int64_t thread_number() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

/* For a kernel whose threads take `each` items, so that it has several loads in flight. Those of a
 * warp are always neighbours. */
DEVICE int64_t item_number(int each, int which) {
    return (int64_t(blockIdx.x) * each + which) * THREADS + threadIdx.x;
}

inline int64_t threads_for(int64_t items, int each) {
    return mxk_div_up(items, int64_t(each) * THREADS) * THREADS;
}

/* The mask of this thread's `group` of neighbouring lanes, a power of two up to a warp. They take
 * items in turn, and those past the last are left out: `left` counts from this thread's own. */
DEVICE unsigned group_mask(int group, int64_t left = WARP) {
    const unsigned before = threadIdx.x & unsigned(group - 1);
    return ~0U >> (WARP - int(mxk_min(group, left + before))) << (threadIdx.x % WARP - before);
}

/* Combines the values of each `count` neighbouring lanes, and gives them all the result. */
template <class Value, class Combine>
DEVICE Value across_lanes(unsigned mask, int count, Value value, Combine combine) {
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2)
        if (distance < count) value = combine(value, __shfl_xor_sync(mask, value, distance));
    return value;
}

/* A GPU faults on an element that is not aligned to its size. Any tensor may be NULL. */
mxk_status require_aligned(std::initializer_list<const mxk_tensor *> tensors);

inline bool is_aligned(const void *data, int64_t bytes) {
    return reinterpret_cast<uintptr_t>(data) % uintptr_t(bytes) == 0;
}

/* Makes a value a template's argument: calls `body` with the one of VALUES that it equals. */
template <auto... VALUES, class Value, class Body> mxk_status with(Value value, Body body) {
    mxk_status status = MXK_OK;
    const bool found =
        ((value == VALUES && (status = body(std::integral_constant<Value, VALUES>()), true)) ||
         ...);
    return found ? status : MXK_FAIL(MXK_ERROR_UNSUPPORTED, "no CUDA kernel takes this dtype");
}

template <class Body> mxk_status with_float(mxk_dtype dtype, Body body) {
    return with<MXK_F32, MXK_F16, MXK_BF16>(dtype, body);
}

template <class Body> mxk_status with_half(mxk_dtype dtype, Body body) {
    return with<MXK_F16, MXK_BF16>(dtype, body);
}

template <class Body> mxk_status with_real(mxk_dtype dtype, Body body) {
    return with<MXK_F32, MXK_F16, MXK_BF16, MXK_F64>(dtype, body);
}

/* Scratch is the context's, or else comes from the stream's pool. */
constexpr int64_t SCRATCH_ALIGNMENT = 256;
inline size_t scratch_need(int64_t bytes) { return size_t(bytes + SCRATCH_ALIGNMENT - 1); }
mxk_status acquire_scratch(const mxk_context *context, int64_t bytes, uint8_t **scratch);

/* Calls body(scratch), which is NULL for no bytes. */
template <class Body>
mxk_status with_scratch(const mxk_context *context, int64_t bytes, Body body) {
    uint8_t *scratch = nullptr;
    if (bytes) MXK_TRY(acquire_scratch(context, bytes, &scratch));
    const mxk_status status = body(scratch);
    const cudaError_t freed =
        context->scratch || !bytes ? cudaSuccess : cudaFreeAsync(scratch, stream_of(context));
    return status != MXK_OK ? status : from_cuda(freed, "cudaFreeAsync");
}

/* For a contiguous tensor. */
mxk_status zero(const mxk_context *context, const mxk_tensor &tensor);

/* Copies to the host, and waits. That would ruin a caller's capture, so a call that checks the
 * values of `what` refuses one before it starts. */
mxk_status fetch(const mxk_context *context, void *to, const void *from, int64_t bytes);
mxk_status refuse_capture(const mxk_context *context, const char *what);

#endif
