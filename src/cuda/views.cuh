/* A tensor as lines of columns, whose packs move whole where its strides allow. */
#ifndef MXKIT_CUDA_VIEWS_CUH
#define MXKIT_CUDA_VIEWS_CUH

#include "cuda/packs.cuh"

struct view : mxk_plane {
    bool has_packs; /* each line is dense, aligned, and a whole number of packs */
};

/* For a tensor that is not empty. One that is NULL gives a view with no data. */
inline view view_of(const mxk_tensor *tensor, int split) {
    view own{};
    if (!tensor) return own;
    mxk_plane_init(&own, tensor, split);
    own.has_packs = mxk_dims_are_dense(&own.columns) && own.columns.size[0] % PACK == 0 &&
                    is_aligned(own.data, mxk_min(16, PACK * own.bits / 8));
    for (int d = 0; d < own.lines.rank; d++)
        own.has_packs &= own.lines.size[d] == 1 || own.lines.stride[d] % PACK == 0;
    return own;
}

/* What the fastest kernels need: packs, in lines that are evenly spaced. */
inline bool is_plain(const view &own) {
    return !own.data || (own.has_packs && own.lines.rank == 1);
}

/* Its divisions are long, so there is one copy of them. */
COLD int64_t offset_by_division(const mxk_dims &dims, int64_t index) {
    return mxk_dims_offset(&dims, index);
}

DEVICE int64_t offset_in(const mxk_dims &dims, int64_t index) {
    return dims.rank == 1 ? index * dims.stride[0] : offset_by_division(dims, index);
}

template <mxk_dtype T>
DEVICE bits_of<T> &element_at(const view &own, int64_t line, int64_t column) {
    return reinterpret_cast<bits_of<T> *>(
        own.data)[offset_in(own.lines, line) + offset_in(own.columns, column)];
}

/* Where a pack lies. Only the last of a line can have fewer elements than PACK. */
struct place {
    int64_t line, column;
    int count;
};

/* The rest is zeros. */
template <mxk_dtype T> COLD pack<T> gather(const view &own, place at) {
    constexpr int PER_WORD = PACK / pack<T>::WORDS;
    pack<T> gathered{};
    EACH_ELEMENT (i) {
        const uint32_t bits = i < at.count ? element_at<T>(own, at.line, at.column + i) : 0;
        gathered.words[i / PER_WORD] |= bits << i % PER_WORD * 16;
    }
    return gathered;
}

template <mxk_dtype T> COLD void scatter(const view &own, place at, pack<T> values) {
    EACH_ELEMENT (i) {
        if (i < at.count) element_at<T>(own, at.line, at.column + i) = element_of(values, i);
    }
}

/* PLAIN promises that is_plain holds. */
template <bool PLAIN> DEVICE int64_t start_of(const view &own, place at) {
    return at.column + (PLAIN ? at.line * own.lines.stride[0] : offset_in(own.lines, at.line));
}

template <mxk_dtype T, bool PLAIN> DEVICE pack<T> load(const view &own, place at) {
    if (PLAIN || own.has_packs) return load_pack<T>(own.data, start_of<PLAIN>(own, at));
    return gather<T>(own, at);
}

/* Of one line that serves every row, and has that dtype or f32. */
template <mxk_dtype T, bool PLAIN> DEVICE floats load_parameter(const view &own, place at) {
    at.line = 0;
    return own.bits == 32 ? widen(load<MXK_F32, PLAIN>(own, at)) : widen(load<T, PLAIN>(own, at));
}

template <mxk_dtype T, bool PLAIN>
DEVICE void store(const view &own, place at, const pack<T> &values) {
    if (PLAIN || own.has_packs)
        store_pack<T>(own.data, start_of<PLAIN>(own, at), values);
    else
        scatter<T>(own, at, values);
}

#endif
