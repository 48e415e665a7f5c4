/* The MX ops. */
#ifndef MXKIT_OPS_MX_MX_H
#define MXKIT_OPS_MX_MX_H

#include "ops/mx/job.h"

/* The options of the first and the last are mxk_mx_options. */
extern const mxk_op mxk_op_mx_quantize, mxk_op_mx_dequantize, mxk_op_mx_fake_quantize;

/* The operands of the first two. */
enum {
    MXK_MX_SOURCE, /* x, or data when dequantising */
    MXK_MX_TARGET, /* data, or out */
    MXK_MX_SCALES,
    MXK_MX_GLOBAL_SCALE,
    MXK_MX_GLOBAL_SCALE_OUT,
};

#endif
