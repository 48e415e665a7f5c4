/* MX as docs/mx.md words it: slow, in doubles, by searching tables of values. It shares nothing
 * with the library but the public types. Its tensors are contiguous. */
#ifndef MXKIT_TESTS_ORACLE_H
#define MXKIT_TESTS_ORACLE_H

#include <mxkit/mxkit.h>

double oracle_load(mxk_dtype dtype, const void *array, int64_t index);

/* Rounds to nearest even. */
void oracle_store(mxk_dtype dtype, void *array, int64_t index, double value);

double oracle_round(mxk_dtype dtype, double value);

/* The nearest E4M3 code, saturating. */
uint8_t oracle_e4m3(double value);

static inline bool has_global_scale(mxk_scale_rule rule) {
    return rule >= MXK_SCALE_NVFP4 && rule != MXK_SCALE_MSE;
}

static inline bool is_nvfp4(mxk_scale_rule rule) {
    return has_global_scale(rule) || rule == MXK_SCALE_CANN_ALG3;
}

float oracle_global_scale(const mxk_tensor *x, mxk_scale_rule rule);

/* The size of the scales, padding included. */
int64_t oracle_scale_bytes(const mxk_tensor *x, const mxk_mx_params *params);

void oracle_quantize(const mxk_tensor *x, const mxk_mx_params *params, float global, uint8_t *codes,
                     uint8_t *scales);

void oracle_dequantize(const uint8_t *codes, const uint8_t *scales, const mxk_mx_params *params,
                       float global, const mxk_tensor *out);

#endif
