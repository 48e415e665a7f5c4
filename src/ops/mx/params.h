/* From mxk_mx_params to the codec that kernels use. */
#ifndef MXKIT_OPS_MX_PARAMS_H
#define MXKIT_OPS_MX_PARAMS_H

#include "formats/mx.h"

/* Copies the caller's parameters. */
mxk_status mxk_mx_read_params(const char *name, const mxk_mx_params *given, mxk_mx_params *params);

/* Checks all that does not depend on a tensor. */
mxk_status mxk_mx_check_params(const mxk_mx_params *params);

/* For an unquantised tensor of `dtype`, in the shape of `values`, along dimension `axis`. */
void mxk_mx_resolve_codec(const mxk_mx_params *params, mxk_dtype dtype, const mxk_tensor *values,
                          int axis, mxk_mx_codec *codec);

static inline bool mxk_mx_has_global_scale(const mxk_mx_params *params) {
    return params->scale_rule >= MXK_SCALE_NVFP4 && params->scale_rule <= MXK_SCALE_NVFP4_MSE;
}

static inline mxk_dtype mxk_mx_scale_dtype(const mxk_mx_params *params) {
    return mxk_mx_has_global_scale(params) || params->scale_rule == MXK_SCALE_CANN_ALG3 ? MXK_E4M3
                                                                                        : MXK_E8M0;
}

#endif
