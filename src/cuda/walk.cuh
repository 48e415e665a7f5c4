/* Several views of one shape, visited together in units of up to 16 bytes. */
#ifndef MXKIT_CUDA_WALK_CUH
#define MXKIT_CUDA_WALK_CUH

#include "cuda/runtime.cuh"

constexpr int MOST_VIEWS = MXK_INDEX_VIEWS, WIDEST_UNIT = 16;

struct walk {
    mxk_dims dims[MOST_VIEWS]; /* with strides in bytes */
    int64_t count;
};

struct offsets {
    int64_t of[MOST_VIEWS];
};

/* Over the dimensions that have a bit in `chosen`, in row-major order. None may be empty. */
walk walk_over(const mxk_tensor *views, int count, unsigned chosen = ~0U);

DEVICE offsets offsets_at(const walk &over, int64_t number) {
    offsets found{};
    ROLLED
    for (int d = 0; d < over.dims->rank; d++) {
        const int64_t rest = d + 1 < over.dims->rank ? number / over.dims->size[d] : 0;
        UNROLLED
        for (int i = 0; i < MOST_VIEWS; i++)
            found.of[i] += (number - rest * over.dims->size[d]) * over.dims[i].stride[d];
        number = rest;
    }
    return found;
}

inline int element_bytes(const mxk_tensor &view) { return mxk_dtype_bits(view.dtype) / 8; }

/* The last dimension that has more than one element, or -1. */
int innermost(const mxk_tensor &view);

/* The most bytes, a power of two, that divide the view's runs and align each of them. */
int widest_unit(const mxk_tensor &view);

/* Makes the views step by `elements` along the innermost dimension. */
void group_elements(mxk_tensor *views, int count, int elements);

template <int BYTES>
using unit = std::conditional_t<
    BYTES == 1, uint8_t,
    std::conditional_t<
        BYTES == 2, unsigned short,
        std::conditional_t<BYTES == 4, unsigned,
                           std::conditional_t<BYTES == 8, unsigned long long, uint4>>>>;

template <int BYTES> DEVICE unit<BYTES> &unit_at(void *data, int64_t offset) {
    return *reinterpret_cast<unit<BYTES> *>(static_cast<uint8_t *>(data) + offset);
}

template <class Value> DEVICE uint8_t *bytes_in(Value &value) {
    return reinterpret_cast<uint8_t *>(&value);
}

/* By way of f64. A store to NULL does nothing. */
template <mxk_dtype T> DEVICE double load_real(void *data, int64_t offset) {
    unit<MXK_NUMBER_BYTES(T)> bits = unit_at<MXK_NUMBER_BYTES(T)>(data, offset);
    return mxk_load_real(T, bytes_in(bits), 0);
}

template <mxk_dtype T> DEVICE void store_real(void *data, int64_t offset, double value) {
    unit<MXK_NUMBER_BYTES(T)> bits;
    mxk_store_real(T, bytes_in(bits), 0, value);
    if (data) unit_at<MXK_NUMBER_BYTES(T)>(data, offset) = bits;
}

template <class Body> mxk_status with_unit(int bytes, Body body) {
    return with<1, 2, 4, 8, WIDEST_UNIT>(bytes, body);
}

#endif
