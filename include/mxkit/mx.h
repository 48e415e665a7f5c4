/* MX quantisation: a tensor is cut into blocks along one axis, and each block becomes one scale
 * byte and a small code per element. docs/mx.md defines the results to the bit. They are the same
 * on every tier, at every thread count and under any floating-point mode of the caller. */
#ifndef MXKIT_MX_H
#define MXKIT_MX_H

#include <mxkit/context.h>
#include <mxkit/export.h>
#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* How a block's scale follows from its largest magnitude. */
typedef enum mxk_scale_rule {
    /* Powers of two, stored as E8M0. */
    MXK_SCALE_FLOOR = 0,              /* OCP MX: its exponent, rounded down */
    MXK_SCALE_CEIL = 1,               /* its exponent, rounded up */
    MXK_SCALE_EVEN = 2,               /* its exponent after rounding to the element's precision */
    MXK_SCALE_RCEIL = 3,              /* the least scale under which nothing saturates */
    MXK_SCALE_COMPRESSED_TENSORS = 4, /* floor, plus one from a significand of 1.75 */
    MXK_SCALE_CANN_ALG0 = 5,          /* floor; a block with scale byte 0 becomes zeros */
    MXK_SCALE_CANN_ALG1 = 6,          /* rceil, with max_low_bound */
    MXK_SCALE_CANN_ALG2 = 7,          /* FP4 only, with dst_type_max */
    /* NVFP4, stored as E4M3. These need E2M1 elements and blocks of 16. */
    MXK_SCALE_CANN_ALG3 = 8, /* no global scale, with max_low_bound */
    MXK_SCALE_NVFP4 = 9,     /* torchao's recipe: a value is element * scale * global scale */
    MXK_SCALE_NVFP4_COMPRESSED_TENSORS = 10, /* its recipe, in which the global scale divides */
    /* The scale with the least squared error. These two need rounding to nearest. */
    MXK_SCALE_NVFP4_MSE = 11, /* read as MXK_SCALE_NVFP4 is */
    MXK_SCALE_MSE = 12,       /* a power of two */
} mxk_scale_rule;

/* How a scaled element is rounded. Every mode saturates at the format's largest value. */
typedef enum mxk_rounding {
    MXK_ROUNDING_RINT = 0,  /* to nearest, ties to even */
    MXK_ROUNDING_ROUND = 1, /* to nearest, ties away from zero */
    MXK_ROUNDING_FLOOR = 2, /* toward minus infinity */
    /* To either neighbour, by chance, so that the mean is the value. The chance follows from `seed`
     * and the element's row-major position in x alone. */
    MXK_ROUNDING_STOCHASTIC = 3,
} mxk_rounding;

/* Where the scales go, with n blocks along the axis. Padding bytes are written as 0. */
typedef enum mxk_scale_layout {
    MXK_SCALE_LAYOUT_PLAIN = 0,  /* the shape of x, with n along the axis */
    MXK_SCALE_LAYOUT_PAIRED = 1, /* CANN: ceil(n / 2) along the axis, then a last dimension of 2 */
    MXK_SCALE_LAYOUT_SWIZZLED = 2, /* cuBLAS: one dimension, in tiles of 128 lines by 4 blocks */
} mxk_scale_layout;

/* Start from MXK_MX_PARAMS(element) or MXK_NVFP4_PARAMS, then set what differs. */
typedef struct mxk_mx_params {
    size_t size;
    mxk_dtype element;  /* MXK_E4M3, E5M2, E2M3, E3M2, E2M1, E1M2 or I8 */
    int32_t axis;       /* negative counts from the end */
    int32_t block_size; /* 16, or a multiple of 32 up to 1024; the last block may be short */
    mxk_scale_rule scale_rule;
    mxk_rounding rounding;
    mxk_scale_layout scale_layout;
    float dst_type_max;  /* dstTypeMax: under ALG2, from the element's max to twice that; or 0 */
    float max_low_bound; /* CANN's maxLowBound: 0, or positive under ALG1 and ALG3 */
    /* Under the three MXK_SCALE_NVFP4 rules only. Each is one f32 element.
     * Quantising needs one of the two, or both; dequantising needs the first. */
    const mxk_tensor *global_scale;     /* a positive normal number; NULL: compute it from x */
    const mxk_tensor *global_scale_out; /* receives the global scale that was used */

    /* What recipes for training use. Only mxk_mx_quantize and mxk_mx_fake_quantize have these. */
    uint64_t seed; /* for stochastic rounding; give each call its own */
    /* 1: first multiply each run of 16 along the axis by R, in f32, where R[i][j] is
     * (-1)^(bit i of hadamard_signs + popcount(i & j)) / 4. Nothing turns the result back. */
    int32_t hadamard, hadamard_signs;
    /* 1: one scale serves a tile of block_size by block_size, which is 16 or 32, in the last two
     * dimensions. It is stored for each block of the tile, so the result is read like any other. */
    int32_t square_tiles;
} mxk_mx_params;

/* TransformerEngine's. */
#define MXK_HADAMARD_SIGNS 0xD7E8

#define MXK_MX_PARAMS(element)                                                      \
    {                                                                               \
        sizeof(mxk_mx_params), element, -1, 32, MXK_SCALE_FLOOR, MXK_ROUNDING_RINT, \
            MXK_SCALE_LAYOUT_PLAIN, 0, 0, NULL, NULL, 0, 0, MXK_HADAMARD_SIGNS, 0   \
    }

#define MXK_NVFP4_PARAMS                                                             \
    {                                                                                \
        sizeof(mxk_mx_params), MXK_E2M1, -1, 16, MXK_SCALE_NVFP4, MXK_ROUNDING_RINT, \
            MXK_SCALE_LAYOUT_PLAIN, 0, 0, NULL, NULL, 0, 0, MXK_HADAMARD_SIGNS, 0    \
    }

/* Fills in the views that mxk_mx_quantize needs for x, with NULL data. Reads no elements, and does
 * not look at x->data or at the global scales. */
MXK_API mxk_status mxk_mx_quantize_infer(const mxk_tensor *x, const mxk_mx_params *params,
                                         mxk_tensor *data, mxk_tensor *scales);

/* Quantises x: f32, f16 or bf16, of rank 1 or more, with any strides. FP4 needs an even last
 * dimension. `data` and `scales` must have the inferred dtypes and shapes, be contiguous, and lie
 * outside the address range of every other tensor. Allocates nothing. */
MXK_API mxk_status mxk_mx_quantize(const mxk_context *context, const mxk_tensor *x,
                                   const mxk_mx_params *params, const mxk_tensor *data,
                                   const mxk_tensor *scales);

/* Checks `data` against `scales`, and fills in the view that mxk_mx_dequantize needs for a result
 * of `dtype`, with NULL data. Reads no elements. */
MXK_API mxk_status mxk_mx_dequantize_infer(const mxk_tensor *data, const mxk_tensor *scales,
                                           const mxk_mx_params *params, mxk_dtype dtype,
                                           mxk_tensor *out);

/* Multiplies each element by its block's scale in f32, and rounds to out's dtype: f32, f16 or
 * bf16. A finite code under a finite scale saturates at that dtype's largest value. `params` are
 * those of the quantiser; its rule only tells what kind the scales are. The inputs may have any
 * strides. `out` must be contiguous and apart from them. Allocates nothing. */
MXK_API mxk_status mxk_mx_dequantize(const mxk_context *context, const mxk_tensor *data,
                                     const mxk_tensor *scales, const mxk_mx_params *params,
                                     const mxk_tensor *out);

/* What dequantising would give after quantising x, in x's dtype. `out` must be contiguous, and may
 * be the same view as x. scale_layout and global_scale_out must keep their defaults. The CPU
 * makes one pass over memory, and only a GPU takes scratch, for a global scale that it has to find.
 */
MXK_API mxk_status mxk_mx_fake_quantize(const mxk_context *context, const mxk_tensor *x,
                                        const mxk_mx_params *params, const mxk_tensor *out);
MXK_API mxk_status mxk_mx_fake_quantize_infer(const mxk_tensor *x, const mxk_mx_params *params,
                                              mxk_tensor *out);
MXK_API mxk_status mxk_mx_fake_quantize_scratch(const mxk_context *context, const mxk_tensor *x,
                                                const mxk_mx_params *params, const mxk_tensor *out,
                                                size_t *bytes);

#endif
