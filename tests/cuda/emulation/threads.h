/* What nvcc gives a kernel, for a host compiler. It is included before each source of the module.
 * Types and conversions come from CUDA's own headers, which work on the host too. */
#ifndef MXKIT_TESTS_CUDA_THREADS_H
#define MXKIT_TESTS_CUDA_THREADS_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory> /* which has a __noinline__ of its own */

#include <cuda_fp8.h>
#include <cuda_runtime.h>

#pragma GCC visibility push(default)

extern uint3 threadIdx, blockIdx, blockDim;

namespace emulator {

extern int architecture; /* Ampere or Hopper, at random for each launch */

/* Runs a grid, in one of several orders. A thread gives way only when it has to wait. */
void run_grid(unsigned blocks, unsigned count, const std::function<void()> &kernel);
void wait_for_block();
void give_way();
uint64_t exchange(unsigned mask, uint64_t own, int distance);

/* Puts work on a stream. It runs when the stream is waited for, or at once on the default one. */
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

} // namespace emulator

#pragma GCC visibility pop

template <class Arguments>
cudaError_t cudaLaunchKernel(void (*kernel)(const Arguments &), dim3 grid, dim3 block,
                             void **arguments, size_t, cudaStream_t stream) {
    if (grid.x == 0 || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
    return emulator::enqueue(stream, [=, copy = *static_cast<const Arguments *>(*arguments)] {
        emulator::run_grid(grid.x, block.x, [&] { kernel(copy); });
    });
}

// NOLINTBEGIN(bugprone-reserved-identifier): these names are CUDA's
#undef __shared__
#undef __grid_constant__
#undef __forceinline__
#define __shared__ static   /* one block runs at a time */
#define __grid_constant__ & // NOLINT(bugprone-macro-parentheses)
#define __forceinline__ inline
#define __noinline__ inline
#define __launch_bounds__(...)
#define __CUDA_ARCH__ emulator::architecture

inline void __syncthreads() { emulator::wait_for_block(); }
inline void __syncwarp(unsigned mask) { emulator::exchange(mask, 0, 0); }

template <class Value> Value __shfl_xor_sync(unsigned mask, Value value, int distance) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulator::exchange(mask, bits, distance);
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline float __saturatef(float value) { return value > 0 ? std::min(value, 1.0F) : 0; }

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return unsigned((uint64_t(high) << 32 | low) << shift >> 32);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    unsigned chosen = 0;
    for (unsigned i = 0; i < 4; i++)
        chosen |= unsigned((uint64_t(high) << 32 | low) >> 8 * (selectors >> 4 * i & 7) & 0xFF)
                  << 8 * i;
    return chosen;
}

inline unsigned __vmaxu2(unsigned a, unsigned b) {
    return std::max(a >> 16, b >> 16) << 16 | std::max(a & 0xFFFF, b & 0xFFFF);
}

inline unsigned __vmins2(unsigned a, unsigned b) {
    const unsigned reversed = 0x7FFF7FFF; /* a signed minimum is an unsigned maximum under this */
    return __vmaxu2(a ^ reversed, b ^ reversed) ^ reversed;
}
// NOLINTEND(bugprone-reserved-identifier)

template <class Value> void atomicMax(Value *to, Value value) { *to = std::max(*to, value); }
template <class Value> void atomicMin(Value *to, Value value) { *to = std::min(*to, value); }
template <class Value> void atomicAdd(Value *to, Value value) { *to += value; }

/* Others run first, so that the loop around it has to go round again. */
template <class Value> Value atomicCAS(Value *to, Value expected, Value value) {
    emulator::give_way();
    const Value seen = *to;
    if (seen == expected) *to = value;
    return seen;
}

using std::isnan;

#endif
