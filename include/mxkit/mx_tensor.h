/* A quantised tensor as one value: its codes, its scales, and all that is needed to read them.
 *
 *   mxk_mx_tensor q = MXK_MX_TENSOR(MXK_FORMAT_MXFP4);
 *   mxk_mx_tensor_infer(&x, &q);
 *   q.data.data = malloc(mxk_nbytes(&q.data));
 *   q.scales.data = malloc(mxk_nbytes(&q.scales));
 *   mxk_mx_tensor_quantize(NULL, &x, MXK_SCALE_RCEIL, &q);
 *   mxk_mx_tensor_dequantize(NULL, &q, &x);
 */
#ifndef MXKIT_MX_TENSOR_H
#define MXKIT_MX_TENSOR_H

#include <mxkit/mx.h>

/* How codes and scales are decoded. It says nothing of the rule that chose the scales. */
typedef enum mxk_format {
    /* A value is element * scale, and the scales are powers of two. */
    MXK_FORMAT_MXFP8 = 1, /* E4M3 */
    MXK_FORMAT_MXFP4 = 2, /* E2M1 */
    MXK_FORMAT_MXFP8_E5M2 = 3,
    MXK_FORMAT_MXFP4_E1M2 = 4,
    MXK_FORMAT_MXFP6_E2M3 = 5,
    MXK_FORMAT_MXFP6_E3M2 = 6,
    MXK_FORMAT_MXINT8 = 7,
    /* E2M1 elements, in blocks of 16 with E4M3 scales. */
    MXK_FORMAT_NVFP4 = 8,            /* element * (scale * global scale), as in torchao */
    MXK_FORMAT_NVFP4_DIVISOR = 9,    /* element * (scale / global scale): compressed-tensors */
    MXK_FORMAT_NVFP4_NO_GLOBAL = 10, /* element * scale, as in CANN */
} mxk_format;

/* Start from MXK_MX_TENSOR(format). It owns nothing. */
typedef struct mxk_mx_tensor {
    size_t size;
    mxk_format format;
    int32_t axis;       /* negative counts from the end */
    int32_t block_size; /* 0: the format's own, which is 32, or 16 for NVFP4 */
    mxk_scale_layout scale_layout;
    mxk_tensor data, scales;
    mxk_tensor global_scale; /* one f32 in a format that has one, and otherwise all zeros */
} mxk_mx_tensor;

#define MXK_NO_TENSOR                                             \
    {                                                             \
        NULL, (mxk_dtype)0, 0, {MXK_DEVICE_CPU, 0}, 0, {0}, { 0 } \
    }
#define MXK_MX_TENSOR(format)                                                        \
    {                                                                                \
        sizeof(mxk_mx_tensor), format, -1, 0, MXK_SCALE_LAYOUT_PLAIN, MXK_NO_TENSOR, \
            MXK_NO_TENSOR, MXK_NO_TENSOR                                             \
    }

/* Fills in the block size and the three views that q needs for x, with NULL data. */
MXK_API mxk_status mxk_mx_tensor_infer(const mxk_tensor *x, mxk_mx_tensor *q);

/* Writes all three, with a global scale that is computed from x. `rule` is one that gives q's kind
 * of scales. For NVFP4, MXK_SCALE_FLOOR stands for the format's own recipe, and MXK_SCALE_MSE for
 * its search. Otherwise it is mxk_mx_quantize. */
MXK_API mxk_status mxk_mx_tensor_quantize(const mxk_context *context, const mxk_tensor *x,
                                          mxk_scale_rule rule, const mxk_mx_tensor *q);

/* mxk_mx_dequantize. */
MXK_API mxk_status mxk_mx_tensor_dequantize(const mxk_context *context, const mxk_mx_tensor *q,
                                            const mxk_tensor *out);

/* The parameters under which mxk_mx_quantize or a norm fills q, by that rule. Their global_scale
 * points to q's, as an input. */
MXK_API mxk_status mxk_mx_tensor_params(const mxk_mx_tensor *q, mxk_scale_rule rule,
                                        mxk_mx_params *params);

#endif
