#include "cpu/cpu.h"

#include "core/common.h"
#include "cpu/microkernels.h"
#include "jobs/mx.h"
#include "jobs/norm.h"

static const char *mx_tier(const mxk_context *context) {
    return mxk_isa_name(mxk_microkernels_for(context->max_isa)->mx_isa);
}

static const char *norm_tier(const mxk_context *context) {
    return mxk_isa_name(mxk_microkernels_for(context->max_isa)->norm_isa);
}

#define KERNEL(op, dtype, run, variant) \
    { {op, MXK_DEVICE_CPU, MXK_LAYOUT_STRIDED, dtype}, run, variant }
#define FLOAT_KERNELS(op, run, variant)                                   \
    KERNEL(op, MXK_F32, run, variant), KERNEL(op, MXK_F16, run, variant), \
        KERNEL(op, MXK_BF16, run, variant)

static const mxk_kernel kernels[] = {
    FLOAT_KERNELS(MXK_OP_MX_QUANTIZE, mxk_cpu_mx_quantize, mx_tier),
    FLOAT_KERNELS(MXK_OP_MX_DEQUANTIZE, mxk_cpu_mx_dequantize, mx_tier),
    FLOAT_KERNELS(MXK_OP_RMS_NORM, mxk_cpu_norm, norm_tier),
    FLOAT_KERNELS(MXK_OP_LAYER_NORM, mxk_cpu_norm, norm_tier),
};

const mxk_kernel_list mxk_cpu_kernels = {kernels, MXK_COUNT(kernels)};
