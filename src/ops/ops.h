/* Each op and its operands. An output that may be in place follows its input. */
#ifndef MXKIT_OPS_OPS_H
#define MXKIT_OPS_OPS_H

#include "ops/launch.h"

extern const mxk_op mxk_op_mx_quantize, mxk_op_mx_dequantize;
enum {
    MXK_MX_SOURCE, /* x, or data when dequantising */
    MXK_MX_TARGET, /* data, or out */
    MXK_MX_SCALES,
    MXK_MX_GLOBAL_SCALE,
    MXK_MX_GLOBAL_SCALE_OUT,
};

/* The third is a norm's sum alone, which it puts in `out`. */
extern const mxk_op mxk_op_rms_norm, mxk_op_layer_norm, mxk_op_residual_add;
enum {
    MXK_NORM_X,
    MXK_NORM_OUT,
    MXK_NORM_RESIDUAL,
    MXK_NORM_RESIDUAL_OUT,
    MXK_NORM_BIAS,
    MXK_NORM_WEIGHT,
    MXK_NORM_NORM_BIAS,
    MXK_NORM_MEAN,
    MXK_NORM_INV_STD,
    MXK_NORM_VARIANCE,
    MXK_NORM_SCALES,
    MXK_NORM_GLOBAL_SCALE,
    MXK_NORM_GLOBAL_SCALE_OUT,
};

extern const mxk_op mxk_op_put_along_axis, mxk_op_take_along_axis;
enum { MXK_INDEX_ARR, MXK_INDEX_OUT, MXK_INDEX_INDICES, MXK_INDEX_VALUES };

/* Its x has been checked, and expanded to the shape of `out`. */
extern const mxk_op mxk_op_broadcast_copy;
enum { MXK_COPY_X, MXK_COPY_OUT };

/* Checks some tensors, and gives `common` the shape that they broadcast to. */
mxk_status mxk_common_shape(const char *name, const mxk_tensor *tensors, int count,
                            mxk_tensor *common);

#endif
