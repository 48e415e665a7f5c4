/* A case with its buffers and views. */
#ifndef MXKIT_BENCH_WORKLOAD_H
#define MXKIT_BENCH_WORKLOAD_H

#include "cases.h"
#include "ceiling.h"

/* Standard normal values in each dtype, and room for any case's other tensors. */
typedef struct buffers {
    uint8_t *inputs[MXK_BF16 + 1];
    uint8_t *residuals[MXK_BF16 + 1], *parameters[MXK_BF16 + 1];
    uint8_t *codes, *scales, *output, *sums;
} buffers;

/* With `plain`, as malloc gives them; otherwise aligned, and with huge pages advised. */
void allocate_buffers(buffers *memory, int64_t elements, int64_t columns, bool plain);

/* A case at one shape, ready to run. It points into itself, so it cannot be copied. */
typedef struct workload {
    bench_op op;
    mxk_mx_params params;
    mxk_static_quant_params static_params;
    mxk_norm_params norm;
    mxk_tensor values, data, scales, global;
    mxk_tensor residual, sums, parameters[3];
    float global_value;
    traffic bytes;
} workload;

void prepare_workload(workload *work, const bench_case *which, const buffers *memory, int64_t rows,
                      int64_t columns);

/* Exits if the call fails. */
void run_workload(const workload *work, const mxk_context *context);

#endif
