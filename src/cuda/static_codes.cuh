/* The quantiser with one scale for the whole tensor, as the norms and SwiGLU end in it. */
#ifndef MXKIT_CUDA_STATIC_CODES_CUH
#define MXKIT_CUDA_STATIC_CODES_CUH

#include "cuda/mx_blocks.cuh"
#include "cuda/views.cuh"

/* `out` is contiguous. */
template <bool PLAIN>
DEVICE void store_static(const mxk_norm_recipe &recipe, const view &out, place at,
                         const floats &y) {
    const uint2 codes = join_codes(8, [&](int i) { return mxk_static_code(&recipe, y.at[i]); });
    uint8_t *to = out.data + start_of<true>(out, at);
    if (PLAIN || out.has_packs) {
        *reinterpret_cast<uint2 *>(to) = codes;
    } else {
        for (int i = 0; i < at.count; i++) to[i] = byte_of(codes, i);
    }
}

#endif
