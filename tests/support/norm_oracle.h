/* The norms as docs/norms.md words them, in doubles. Nothing is shared with the library but the
 * public types. All tensors are contiguous. */
#ifndef MXKIT_TESTS_NORM_ORACLE_H
#define MXKIT_TESTS_NORM_ORACLE_H

#include "oracle.h"

/* Stores h, which is defined exactly. */
void oracle_sum(const mxk_tensor *x, const mxk_norm_params *params, int64_t width, void *sum);

typedef struct oracle_stats {
    double mean, variance, inv_std;
    double size; /* the root of the mean square: that of the terms of the mean */
} oracle_stats;

oracle_stats oracle_row_stats(mxk_dtype dtype, const void *row, int64_t width, float epsilon,
                              bool centres);

/* What a column does to n: y = n * factor + shift. */
typedef struct oracle_column {
    float factor, shift;
} oracle_column;

oracle_column oracle_column_at(const mxk_norm_params *params, int64_t column);

/* y in f32, step by step, from the stats that a call reported. Exact for ordinary rows. */
float oracle_y_in_f32(mxk_dtype dtype, const mxk_norm_params *params, float h, float mean,
                      float inv_std, oracle_column column);

uint8_t oracle_static_code(const mxk_static_quant_params *quant, float y);

#endif
