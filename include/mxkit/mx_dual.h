/* MX quantisation down the columns of a matrix, as the backward pass of a product needs it: beside
 * that along its rows, and in groups of rows, one for each expert.
 *
 * A group's blocks start at its first row. Its scales are those of mxk_mx_quantize on its rows
 * alone. With U the rows to one row of scales, which is block_size or, if they are paired, twice
 * that, the scales have M / U + G rows. Those of group j, which starts at row r, start at row
 * r / U + j. The rows between them are zeros. */
#ifndef MXKIT_MX_DUAL_H
#define MXKIT_MX_DUAL_H

#include <mxkit/mx.h>

/* Quantises x, which is [..., M, N], along N into `data` and along M into `column_data`, and reads
 * memory once for both. Neither is transposed. Each has the bytes of mxk_mx_quantize, whose rules
 * hold here, but params->axis must be the last, and there is no stochastic rounding or Hadamard
 * transform. `ends` is NULL, or as below, for the second result.
 *
 * Square tiles give both the same codes, so with those column_data may be NULL. */
MXK_API mxk_status mxk_mx_quantize_dual(const mxk_context *context, const mxk_tensor *x,
                                        const mxk_tensor *ends, const mxk_mx_params *params,
                                        const mxk_tensor *data, const mxk_tensor *scales,
                                        const mxk_tensor *column_data,
                                        const mxk_tensor *column_scales);

/* column_data has the view of `data`. */
MXK_API mxk_status mxk_mx_quantize_dual_infer(const mxk_tensor *x, const mxk_tensor *ends,
                                              const mxk_mx_params *params, mxk_tensor *data,
                                              mxk_tensor *scales, mxk_tensor *column_scales);

/* That second result alone, for an x of [M, N]. `ends` is [G], in i32 or i64: the row after each
 * group's last. They must rise or stay from 0, and end at M. params->axis must be 0, and the scales
 * plain or paired. */
MXK_API mxk_status mxk_mx_quantize_groups(const mxk_context *context, const mxk_tensor *x,
                                          const mxk_tensor *ends, const mxk_mx_params *params,
                                          const mxk_tensor *data, const mxk_tensor *scales);
MXK_API mxk_status mxk_mx_quantize_groups_infer(const mxk_tensor *x, const mxk_tensor *ends,
                                                const mxk_mx_params *params, mxk_tensor *data,
                                                mxk_tensor *scales);

#endif
