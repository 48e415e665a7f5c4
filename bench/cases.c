#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/common.h"
#include "formats/element.h"

#define QUANTIZE(label, from, to) \
    .name = (label), .dtype = MXK_##from, .element = MXK_##to, .axis = 1
#define DEQUANTIZE(label, from, to) QUANTIZE(label, to, from), .dequantize = true
#define DOWN(label, wide, narrow) .name = (label), .dtype = MXK_##wide, .element = MXK_##narrow

const bench_case bench_cases[] = {
    {QUANTIZE("bf16 to e4m3", BF16, E4M3)},
    {QUANTIZE("bf16 to e2m1", BF16, E2M1)},
    {QUANTIZE("f32 to e4m3", F32, E4M3)},
    {QUANTIZE("f32 to e2m1", F32, E2M1)},
    {QUANTIZE("f16 to e4m3", F16, E4M3)},
    {QUANTIZE("f16 to e2m1", F16, E2M1)},
    {DOWN("bf16 to e4m3, axis 0", BF16, E4M3)},
    {DOWN("bf16 to e2m1, axis 0", BF16, E2M1)},
    {DOWN("f32 to e4m3, axis 0", F32, E4M3)},
    {QUANTIZE("bf16 to nvfp4", BF16, E2M1), .rule = MXK_SCALE_NVFP4},
    {QUANTIZE("bf16 to nvfp4, computed", BF16, E2M1), .rule = MXK_SCALE_NVFP4,
     .computes_global_scale = true},
    {QUANTIZE("bf16 to e5m2", BF16, E5M2)},
    {QUANTIZE("bf16 to e2m3", BF16, E2M3)},
    {QUANTIZE("bf16 to e3m2", BF16, E3M2)},
    {QUANTIZE("bf16 to e1m2", BF16, E1M2)},
    {QUANTIZE("bf16 to int8", BF16, I8)},
    {QUANTIZE("bf16 to e2m1, compressed_tensors", BF16, E2M1),
     .rule = MXK_SCALE_COMPRESSED_TENSORS},
    {QUANTIZE("bf16 to e4m3, rceil", BF16, E4M3), .rule = MXK_SCALE_RCEIL},
    {QUANTIZE("bf16 to e2m1, rceil", BF16, E2M1), .rule = MXK_SCALE_RCEIL},
    {QUANTIZE("bf16 to e2m1, CANN 3", BF16, E2M1), .rule = MXK_SCALE_CANN_ALG3},
    {QUANTIZE("bf16 to e2m1, rounding floor", BF16, E2M1), .rounding = MXK_ROUNDING_FLOOR},
    {QUANTIZE("bf16 to e4m3, block 128", BF16, E4M3), .block_size = 128},
    {QUANTIZE("bf16 to e4m3, swizzled", BF16, E4M3), .layout = MXK_SCALES_SWIZZLED},
    {DOWN("bf16 to e4m3, axis 0, paired", BF16, E4M3), .layout = MXK_SCALES_PAIRED},
    {DEQUANTIZE("e4m3 to bf16", E4M3, BF16)},
    {DEQUANTIZE("e2m1 to bf16", E2M1, BF16)},
    {DEQUANTIZE("nvfp4 to bf16", E2M1, BF16), .rule = MXK_SCALE_NVFP4},
    {DEQUANTIZE("e4m3 to f16", E4M3, F16)},
    {DEQUANTIZE("e2m1 to f32", E2M1, F32)},
    {DOWN("e4m3 to bf16, axis 0", BF16, E4M3), .dequantize = true},
};

const int bench_case_count = MXK_COUNT(bench_cases);

static uint8_t *allocate(int64_t bytes, bool plain) {
    enum { HUGE_PAGE = 2 << 20 };
    const size_t size = (size_t)mxk_round_up(bytes, HUGE_PAGE);
    uint8_t *memory = plain ? malloc(size) : aligned_alloc(HUGE_PAGE, size);
    if (!memory) {
        perror("mxkit-bench");
        exit(1);
    }
#ifdef MADV_HUGEPAGE
    if (!plain) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return memset(memory, 1, size);
}

void allocate_buffers(buffers *memory, int64_t elements, bool plain) {
    for (mxk_dtype dtype = MXK_F32; dtype <= MXK_BF16; dtype++)
        memory->inputs[dtype] = allocate(elements * mxk_float_bytes(dtype), plain);
    memory->codes = allocate(elements, plain);
    memory->scales = allocate(elements / 8, plain);
    memory->output = allocate(elements * 4, plain);

    srand48(1);
    for (int64_t i = 0; i < elements; i++) {
        const float normal =
            sqrtf(-2 * logf((float)(1 - drand48()))) * cosf((float)(2 * M_PI * drand48()));
        for (mxk_dtype dtype = MXK_F32; dtype <= MXK_BF16; dtype++)
            mxk_store_float(dtype, memory->inputs[dtype], i, normal);
    }
}

static void require(mxk_status status) {
    if (status == MXK_OK) return;
    fprintf(stderr, "mxkit-bench: %s\n", mxk_last_error());
    exit(1);
}

static void choose_params(workload *work, const bench_case *which) {
    mxk_mx_params *params = &work->params;
    *params = (mxk_mx_params)MXK_MX_PARAMS(which->element);
    params->scale_rule = which->rule;
    params->axis = which->axis;
    params->scale_layout = which->layout;
    params->rounding = which->rounding;
    if (which->rule == MXK_SCALE_NVFP4 || which->rule == MXK_SCALE_CANN_ALG3)
        params->block_size = 16;
    if (which->block_size) params->block_size = which->block_size;

    work->global_value = 6.0F / 2688; /* no value here is above 6 */
    work->global = mxk_vector(&work->global_value, MXK_F32, 1);
    if (which->computes_global_scale)
        params->global_scale_out = &work->global;
    else if (which->rule == MXK_SCALE_NVFP4)
        params->global_scale = &work->global;
}

void prepare_workload(workload *work, const bench_case *which, const buffers *memory, int64_t rows,
                      int64_t columns) {
    choose_params(work, which);
    work->dequantize = which->dequantize;
    work->values = mxk_matrix(memory->inputs[which->dtype], which->dtype, rows, columns);
    require(mxk_mx_quantize_infer(&work->values, &work->params, &work->data, &work->scales));
    work->data.data = memory->codes;
    work->scales.data = memory->scales;
    require(mxk_mx_quantize(NULL, &work->values, &work->params, &work->data, &work->scales));
    if (which->dequantize) work->values.data = memory->output;

    const mxk_tensor *source = which->dequantize ? &work->data : &work->values;
    const mxk_tensor *target = which->dequantize ? &work->values : &work->data;
    work->bytes = (traffic){
        .source = source->data,
        .target = target->data,
        .scales = memory->scales,
        .source_bits = mxk_dtype_bits(source->dtype),
        .target_bits = mxk_dtype_bits(target->dtype),
        .scale_bytes = CEILING_STEP / work->params.block_size,
        .reads_scales = which->dequantize,
        .scans_first = which->computes_global_scale,
    };
}

void run_workload(const workload *work, const mxk_context *context) {
    require(
        work->dequantize
            ? mxk_mx_dequantize(context, &work->data, &work->scales, &work->params, &work->values)
            : mxk_mx_quantize(context, &work->values, &work->params, &work->data, &work->scales));
}
