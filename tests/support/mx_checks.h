/* Calls the library on every tier, into guarded memory, and compares the bytes. */
#ifndef MXKIT_TESTS_MX_CHECKS_H
#define MXKIT_TESTS_MX_CHECKS_H

#include "oracle.h"
#include "schedulers.h"
#include "ways.h"

/* Any valid parameters but the axis. `global` is set to their global scale, or to 1. */
mxk_mx_params random_mx_call(mxk_tensor *global);

/* Likewise, but MXFP8, MXFP4 or NVFP4 to nearest, for which back ends have kernels of their own. */
mxk_mx_params usual_mx_call(mxk_tensor *global);

void expect_quantized(const mxk_tensor *x, const mxk_mx_params *params, const uint8_t *codes,
                      const uint8_t *scales);

void expect_dequantized(const mxk_tensor *data, const mxk_tensor *scales,
                        const mxk_mx_params *params, mxk_dtype dtype, const void *values);

/* `dense` is a contiguous copy of x, or x itself. */
void check_quantize_against_oracle(const mxk_tensor *x, const mxk_tensor *dense,
                                   const mxk_mx_params *params);

#endif
