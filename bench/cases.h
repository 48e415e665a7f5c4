/* What is measured. */
#ifndef MXKIT_BENCH_CASES_H
#define MXKIT_BENCH_CASES_H

#include <mxkit/mxkit.h>

typedef enum bench_op { QUANTIZE_OP, DEQUANTIZE_OP, RMS_NORM_OP, LAYER_NORM_OP } bench_op;

typedef struct bench_case {
    const char *name;
    bench_op op;
    mxk_dtype dtype, element; /* a norm may have no element */
    mxk_scale_rule rule;
    int axis;
    int block_size; /* 0: the rule's usual one */
    mxk_scale_layout layout;
    mxk_rounding rounding;
    bool computes_global_scale;
    /* Unless these say otherwise, a norm has a residual, a bias and parameters of x's dtype. */
    bool is_static, alone, no_bias, in_place, llama, f32_weights;
} bench_case;

extern const bench_case bench_cases[];
extern const int bench_case_count;

#endif
