/* Runs a norm on every tier, and checks its results against the oracle. */
#ifndef MXKIT_TESTS_NORM_CHECKS_H
#define MXKIT_TESTS_NORM_CHECKS_H

#include "mx_checks.h"
#include "norm_oracle.h"

/* Contiguous, in guarded memory. `scales`, `mean` and `variance` are empty where the call has none.
 */
typedef struct norm_results {
    mxk_tensor out, scales, sum, mean, inv_std, variance;
} norm_results;

/* Noise rounds in both directions, and is held to tighter limits than the worst case. */
typedef enum data_kind { NOISY, ANY } data_kind;

/* `x` and the inputs in `params` are contiguous, and `params` names no output. Every tier must
 * give the same bits, under any schedule, and those must be right. */
norm_results check_norm_of(data_kind data, norm_fn *norm, const mxk_tensor *x,
                           const mxk_norm_params *params);
#define check_norm(...) check_norm_of(NOISY, __VA_ARGS__)

/* The tier, the shape and the parameters as text, valid until the next call. */
const char *describe_norm(mxk_isa isa, const mxk_tensor *x, const mxk_norm_params *params);

#endif
