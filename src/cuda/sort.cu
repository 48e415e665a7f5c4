/* CUB's radix sort. Scratch holds the pairs twice, and then what CUB asks for. */
#include "cuda/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

static int64_t array_bytes(int64_t count) { return mxk_round_up(8 * count, SCRATCH_ALIGNMENT); }

/* With no `memory`, it only sets `bytes`. */
static cudaError_t radix_sort(void *memory, size_t &bytes, sort_pairs &pairs, sort_pairs spare,
                              int64_t count, int bits, cudaStream_t stream) {
    cub::DoubleBuffer<uint64_t> keys(pairs.keys, spare.keys);
    cub::DoubleBuffer<int64_t> values(pairs.values, spare.values);
    const cudaError_t error =
        cub::DeviceRadixSort::SortPairs(memory, bytes, keys, values, count, 0, bits, stream);
    pairs = {keys.Current(), values.Current()};
    return error;
}

mxk_status measure_sort(int64_t count, int bits, int64_t *bytes) {
    size_t own = 0;
    sort_pairs none{};
    CUDA_TRY(radix_sort, nullptr, own, none, none, count, bits, nullptr);
    *bytes = 4 * array_bytes(count) + int64_t(own);
    return MXK_OK;
}

sort_pairs unsorted_pairs(uint8_t *scratch, int64_t count) {
    return {reinterpret_cast<uint64_t *>(scratch),
            reinterpret_cast<int64_t *>(scratch + array_bytes(count))};
}

mxk_status sort(const mxk_context *context, uint8_t *scratch, int64_t room, int64_t count, int bits,
                sort_pairs *sorted) {
    const int64_t half = 2 * array_bytes(count);
    size_t bytes = size_t(room - 2 * half);
    *sorted = unsorted_pairs(scratch, count);
    CUDA_TRY(radix_sort, scratch + 2 * half, bytes, *sorted, unsorted_pairs(scratch + half, count),
             count, bits, stream_of(context));
    return MXK_OK;
}
