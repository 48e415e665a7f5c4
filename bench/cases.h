/* What is measured. */
#ifndef MXKIT_BENCH_CASES_H
#define MXKIT_BENCH_CASES_H

#include <mxkit/mxkit.h>

#include "ceiling.h"

typedef struct bench_case {
    const char *name;
    mxk_dtype dtype, element;
    mxk_scale_rule rule;
    int axis;
    int block_size; /* 0: the rule's usual one */
    mxk_scale_layout layout;
    mxk_rounding rounding;
    bool dequantize, computes_global_scale;
} bench_case;

extern const bench_case bench_cases[];
extern const int bench_case_count;

/* Standard normal values in each dtype, and room for any case's other tensors. */
typedef struct buffers {
    uint8_t *inputs[MXK_BF16 + 1];
    uint8_t *codes, *scales, *output;
} buffers;

/* With `plain`, as malloc gives them; otherwise aligned, and with huge pages advised. */
void allocate_buffers(buffers *memory, int64_t elements, bool plain);

/* A case at one shape, ready to run. It points into itself, so it cannot be copied. */
typedef struct workload {
    bool dequantize;
    mxk_mx_params params;
    mxk_tensor values, data, scales, global;
    float global_value;
    traffic bytes;
} workload;

void prepare_workload(workload *work, const bench_case *which, const buffers *memory, int64_t rows,
                      int64_t columns);

/* Exits if the call fails. */
void run_workload(const workload *work, const mxk_context *context);

#endif
