/* A stable sort of pairs in scratch memory, by the low `bits` of their keys. */
#ifndef MXKIT_CUDA_SORT_CUH
#define MXKIT_CUDA_SORT_CUH

#include "cuda/runtime.cuh"

struct sort_pairs {
    uint64_t *keys;
    int64_t *values;
};

mxk_status measure_sort(int64_t count, int bits, int64_t *bytes);

/* Where the caller puts them. */
sort_pairs unsorted_pairs(uint8_t *scratch, int64_t count);

mxk_status sort(const mxk_context *context, uint8_t *scratch, int64_t room, int64_t count, int bits,
                sort_pairs *sorted);

#endif
