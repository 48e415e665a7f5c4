/* Stands in for the one function of CUB's that the module calls. */
#ifndef MXKIT_TESTS_CUDA_DEVICE_RADIX_SORT_CUH
#define MXKIT_TESTS_CUDA_DEVICE_RADIX_SORT_CUH

#include <numeric>

#include "threads.h"

namespace cub {

template <class Item> struct DoubleBuffer {
    Item *current, *other;
    DoubleBuffer(Item *first, Item *second) : current(first), other(second) {}
    Item *Current() const { return current; }
};

struct DeviceRadixSort {
    template <class Key, class Value>
    static cudaError_t SortPairs(void *memory, size_t &bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, int64_t count, int, int end_bit,
                                 cudaStream_t stream) {
        const size_t needed = size_t(count) * sizeof(int64_t);
        int devices;
        if (const cudaError_t earlier = cudaGetLastError()) return earlier; /* as CUB does */
        if (!memory) return bytes = needed, cudaGetDeviceCount(&devices);
        if (bytes < needed) return cudaErrorInvalidValue;
        std::swap(keys.current, keys.other), std::swap(values.current, values.other);
        return emulator::enqueue(stream, [=] {
            auto *order = static_cast<int64_t *>(memory);
            const auto digits = [&](int64_t i) { return keys.other[i] << (64 - end_bit); };
            std::iota(order, order + count, 0);
            std::stable_sort(order, order + count,
                             [&](int64_t a, int64_t b) { return digits(a) < digits(b); });
            for (int64_t i = 0; i < count; i++)
                keys.current[i] = keys.other[order[i]], values.current[i] = values.other[order[i]];
        });
    }
};

} // namespace cub

#endif
