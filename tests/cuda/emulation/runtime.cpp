/* The part of CUDA's runtime that the module and its tests call, on host memory, with two devices.
 * It is as late and as strict as a real one may be: work waits until its stream is waited for,
 * nothing else may be done during a capture, and the host cannot touch device memory. */
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <sanitizer/asan_interface.h>

#include "faults.h"
#include "threads.h"

using work_list = std::vector<std::function<void()>>;

struct CUstream_st {
    int device;
    work_list pending;
};

struct CUgraph_st : work_list {};
struct CUgraphExec_st : work_list {};

namespace {

constexpr int DEVICES = 2;
std::recursive_mutex lock;
thread_local int current_device;
thread_local cudaError_t last_error;
thread_local cudaStream_t capturing;
thread_local cudaGraph_t captured;
std::map<void *, size_t> allocations;
int calls_until_fault = -1;

/* Marking gigabytes would take too long. */
void set_reachable(void *memory, size_t bytes, bool reachable) {
    if (bytes > 1 << 26) return;
#ifdef __SANITIZE_ADDRESS__
    (reachable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(memory, bytes);
#else
    (void)memory, (void)reachable;
#endif
}

void run(const work_list &works) {
    for (const auto &[memory, bytes] : allocations) set_reachable(memory, bytes, true);
    for (const auto &work : works) work();
    for (const auto &[memory, bytes] : allocations) set_reachable(memory, bytes, false);
}

template <class Body> cudaError_t call(Body body) {
    const std::lock_guard guard(lock);
    if (calls_until_fault >= 0 && calls_until_fault-- == 0)
        return last_error = cudaErrorLaunchFailure;
    const cudaError_t error = body();
    return error ? last_error = error : error;
}

template <class Body> cudaError_t outside_capture(Body body) {
    return call([&] { return capturing ? cudaErrorStreamCaptureUnsupported : body(); });
}

} // namespace

cudaError_t emulator::enqueue(cudaStream_t stream, std::function<void()> work) {
    return call([&] {
        if (stream && stream->device != current_device) return cudaErrorInvalidResourceHandle;
        if (capturing && stream != capturing) return cudaErrorStreamCaptureImplicit;
        if (stream)
            (capturing ? *captured : stream->pending).push_back(std::move(work));
        else
            run({work});
        return cudaSuccess;
    });
}

int emulator_fail_after(int calls) { return std::exchange(calls_until_fault, calls); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char *cudaGetErrorString(cudaError_t error) {
    return error ? "an emulated error" : "no error";
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaGetDevice(int *device) { return *device = current_device, cudaSuccess; }

cudaError_t cudaGetDeviceCount(int *count) {
    return call([&] { return *count = DEVICES, cudaSuccess; });
}

/* A context is its device's number. */
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult *) {
    const auto get = [](intptr_t *context) {
        return call([&] { return *context = current_device, cudaSuccess; });
    };
    const auto set = [](intptr_t context) { return cudaSetDevice(int(context)); };
    *function = strcmp(name, "cuCtxGetCurrent") == 0 ? reinterpret_cast<void *>(+get)
                                                     : reinterpret_cast<void *>(+set);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    if (device < 0 || device >= DEVICES) return last_error = cudaErrorInvalidDevice;
    return call([&] { return current_device = device, cudaSuccess; });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    *stream = new CUstream_st{current_device, {}};
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return outside_capture([&] {
        if (stream) run(std::exchange(stream->pending, {}));
        return cudaSuccess;
    });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) {
    return *pool = {}, cudaSuccess;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void *) { return cudaSuccess; }

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t) {
    return outside_capture([&] {
        if (posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
        memset(*memory, 0xCD, std::min<size_t>(bytes, 1 << 26));
        set_reachable(*memory, allocations[*memory] = bytes, false);
        return cudaSuccess;
    });
}

/* A fault comes too late to keep the memory, so that any leak is the caller's. */
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    const std::lock_guard guard(lock);
    const int calls = emulator_fail_after(-1);
    const cudaError_t error =
        emulator::enqueue(stream, [=] { allocations.erase(memory), free(memory); });
    emulator_fail_after(calls);
    return call([&] { return error; });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    return emulator::enqueue(stream, [=] { memset(to, byte, bytes); });
}

/* Pageable memory is read before the call returns. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind != cudaMemcpyHostToDevice)
        return emulator::enqueue(stream, [=] { memcpy(to, from, bytes); });
    const std::string copy(static_cast<const char *>(from), bytes);
    return emulator::enqueue(stream, [=] { memcpy(to, copy.data(), bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    capturing = stream, captured = new CUgraph_st;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
    *status = capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return call([] { return cudaSuccess; });
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t *graph) {
    capturing = nullptr, *graph = captured;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long) {
    *ready = new CUgraphExec_st{*graph};
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    stream->pending.insert(stream->pending.end(), ready->begin(), ready->end());
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) { return delete ready, cudaSuccess; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
