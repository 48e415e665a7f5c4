/* gpu_bench [ROWS COLUMNS]: each CUDA kernel on bf16, against a device-to-device copy in the same
 * run. A share is the ratio of their rates, in bytes read and written. */
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>
#include <mxkit/mxkit.h>

#include "../timing.h"
#include "formats/float.h"

static mxk_context context = MXK_CONTEXT;
static mxk_tensor x, residual, weight, y, sum, codes, scales, found_scale, tokens;
static mxk_tensor gradient, statistics, weight_grad, norm_bias_grad;

static void must(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "gpu_bench: %s\n", cudaGetErrorString(error));
    exit(EXIT_FAILURE);
}

/* Floats are roughly standard normal, and indices are rows, at random. */
static mxk_tensor on_device(mxk_tensor view) {
    uint8_t *host = calloc(mxk_nbytes(&view), 1);
    if (!host) must(cudaErrorMemoryAllocation);
    uint64_t state = 1;
    for (int64_t i = 0, count = mxk_numel(&view); i < count; i++) {
        state = state * 6364136223846793005 + 1442695040888963407; /* Knuth's, for MMIX */
        const uint64_t three = (state >> 48) + (state >> 32 & 0xFFFF) + (state >> 16 & 0xFFFF);
        if (view.dtype == MXK_BF16 || view.dtype == MXK_F32)
            mxk_store_float(view.dtype, host, i, (float)three * 0x1p-15F - 3);
        if (view.dtype == MXK_I64) ((int64_t *)host)[i] = (int64_t)(state >> 32) % count;
    }
    view.device.type = MXK_DEVICE_CUDA;
    must(cudaMallocAsync(&view.data, mxk_nbytes(&view), context.stream));
    must(cudaMemcpyAsync(view.data, host, mxk_nbytes(&view), cudaMemcpyHostToDevice,
                         context.stream));
    free(host);
    return view;
}

typedef enum op {
    COPY,
    QUANTIZE,
    DEQUANTIZE,
    FAKE,
    DUAL,
    RMS_NORM,
    LAYER_NORM,
    SWIGLU,
    TAKE,
    ADD_ROWS,
    RMS_NORM_GRAD,
    LAYER_NORM_GRAD,
    SWIGLU_GRAD,
    TAKE_GRAD,
    MEAN_GRAD,
    BROADCAST_GRAD,
} op;
typedef enum format { PLAIN, MXFP8, MXFP4, NVFP4 } format;

typedef struct bench_case {
    const char *name;
    double bytes; /* for each element */
    op op;
    format format;
    bool runs_down, finds_global_scale, adds, trains;
} bench_case;

/* peers.py and count.py use the same names. */
static const bench_case cases[] = {
    {"copy", 4, .op = COPY},
    {"to mxfp8", 3 + 1. / 32, QUANTIZE, .format = MXFP8},
    {"to mxfp8, axis 0", 3 + 1. / 32, QUANTIZE, MXFP8, .runs_down = true},
    {"to mxfp4", 2.5 + 1. / 32, QUANTIZE, .format = MXFP4},
    {"to nvfp4", 2.5 + 1. / 16, QUANTIZE, .format = NVFP4},
    {"to nvfp4, with its global scale", 4.5 + 1. / 16, QUANTIZE, NVFP4, .finds_global_scale = true},
    {"from mxfp8", 3 + 1. / 32, DEQUANTIZE, .format = MXFP8},
    {"from mxfp4", 2.5 + 1. / 32, DEQUANTIZE, .format = MXFP4},
    {"from nvfp4", 2.5 + 1. / 16, DEQUANTIZE, .format = NVFP4},
    {"fake mxfp4", 4, FAKE, .format = MXFP4},
    {"to nvfp4, turned and stochastic", 2.5 + 1. / 16, QUANTIZE, NVFP4, .trains = true},
    {"to nvfp4, axis 0, turned and stochastic", 2.5 + 1. / 16, QUANTIZE, NVFP4, .runs_down = true,
     .trains = true},
    {"to mxfp8, both axes", 4 + 1. / 16, DUAL, .format = MXFP8},
    {"add + rms_norm", 8, RMS_NORM, .adds = true},
    {"add + layer_norm", 8, LAYER_NORM, .adds = true},
    {"rms_norm", 4, .op = RMS_NORM},
    {"add + rms_norm + mxfp8", 7 + 1. / 32, RMS_NORM, MXFP8, .adds = true},
    {"add + rms_norm + mxfp4", 6.5 + 1. / 32, RMS_NORM, MXFP4, .adds = true},
    {"add + rms_norm + nvfp4", 6.5 + 1. / 16, RMS_NORM, NVFP4, .adds = true},
    {"rms_norm + mxfp8", 3 + 1. / 32, RMS_NORM, .format = MXFP8},
    {"take rows", 4, .op = TAKE},
    {"add rows, in order", 6, .op = ADD_ROWS},
    {"swiglu", 6, .op = SWIGLU},
    {"swiglu + mxfp8", 5 + 1. / 32, SWIGLU, .format = MXFP8},
    {"swiglu, backward", 10, .op = SWIGLU_GRAD},
    {"rms_norm, backward", 6, .op = RMS_NORM_GRAD},
    {"layer_norm, backward", 6, .op = LAYER_NORM_GRAD},
    {"take rows, backward", 4, .op = TAKE_GRAD},
    {"mean of rows, backward", 6, .op = MEAN_GRAD},
    {"broadcast of a row, backward", 2, .op = BROADCAST_GRAD},
};

static mxk_status run_backward(op what) {
    mxk_norm_grad_params norm = MXK_NORM_GRAD_PARAMS;
    norm.weight = &weight, norm.inv_std = &statistics, norm.weight_grad = &weight_grad;
    mxk_swiglu_params gating = MXK_SWIGLU_PARAMS;
    gating.up = &residual;
    mxk_tensor row = weight;
    row.data = y.data;
    switch (what) {
    case RMS_NORM_GRAD: return mxk_rms_norm_grad(&context, &x, &gradient, &norm, &y);
    case LAYER_NORM_GRAD:
        norm.mean = &statistics, norm.norm_bias_grad = &norm_bias_grad;
        return mxk_layer_norm_grad(&context, &x, &gradient, &norm, &y);
    case SWIGLU_GRAD: return mxk_swiglu_grad(&context, &x, &gradient, &gating, &y, &sum);
    case TAKE_GRAD:
        return mxk_take_along_axis_grad(&context, &x, &tokens, &(mxk_take_params)MXK_TAKE_PARAMS(0),
                                        &gradient, &y);
    case MEAN_GRAD:
        return mxk_put_along_axis_grad(&context, &x, &tokens, &x,
                                       &(mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_MEAN),
                                       &gradient, &y, &sum);
    default: return mxk_broadcast_grad(&context, &x, &row);
    }
}

static mxk_status run_dual(const mxk_mx_params *mx) {
    mxk_tensor data, row_scales, column_scales;
    require(mxk_mx_quantize_dual_infer(&x, NULL, mx, &data, &row_scales, &column_scales));
    mxk_tensor column_data = data;
    data.data = codes.data, row_scales.data = scales.data;
    column_data.data = y.data, column_scales.data = sum.data;
    return mxk_mx_quantize_dual(&context, &x, NULL, mx, &data, &row_scales, &column_data,
                                &column_scales);
}

static mxk_status run(const bench_case *c, op what) {
    const mxk_tensor global = mxk_vector(&(float){0.001F}, MXK_F32, 1);
    mxk_mx_params mx = MXK_MX_PARAMS(c->format == MXFP8 ? MXK_E4M3 : MXK_E2M1);
    if (c->format == NVFP4) mx = (mxk_mx_params)MXK_NVFP4_PARAMS, mx.global_scale = &global;
    if (c->finds_global_scale) mx.global_scale = NULL, mx.global_scale_out = &found_scale;
    if (c->runs_down) mx.axis = 0;
    if (c->trains) mx.hadamard = 1, mx.rounding = MXK_ROUNDING_STOCHASTIC;
    mxk_swiglu_params gating = MXK_SWIGLU_PARAMS;
    gating.up = &residual;
    mxk_norm_params norm = MXK_NORM_PARAMS(1e-6F);
    norm.weight = &weight;
    if (c->adds) norm.residual = &residual, norm.residual_out = &sum;
    mxk_tensor out = y, blocks = scales;
    if (c->format != PLAIN) {
        require(mxk_mx_quantize_infer(&x, &mx, &out, &blocks));
        out.data = codes.data, blocks.data = scales.data;
        norm.mx_quant = gating.mx_quant = &mx, norm.scales = gating.scales = &blocks;
    }
    switch (what) {
    case QUANTIZE: return mxk_mx_quantize(&context, &x, &mx, &out, &blocks);
    case DEQUANTIZE: return mxk_mx_dequantize(&context, &out, &blocks, &mx, &y);
    case FAKE: return mxk_mx_fake_quantize(&context, &x, &mx, &y);
    case DUAL: return run_dual(&mx);
    case SWIGLU: return mxk_swiglu(&context, &x, &gating, &out);
    case RMS_NORM: return mxk_rms_norm(&context, &x, &norm, &out);
    case LAYER_NORM: return mxk_layer_norm(&context, &x, &norm, &out);
    case TAKE:
        return mxk_take_along_axis(&context, &x, &tokens, &(mxk_take_params)MXK_TAKE_PARAMS(0), &y);
    case ADD_ROWS:
        return mxk_put_along_axis(&context, &y, &tokens, &x,
                                  &(mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_ADD), &y);
    case COPY:
        must(cudaMemcpyAsync(y.data, x.data, mxk_nbytes(&x), cudaMemcpyDeviceToDevice,
                             context.stream));
        return MXK_OK;
    default: return run_backward(what);
    }
}

static double seconds_for(const bench_case *c) {
    enum { CALLS = 30 };
    must(cudaStreamSynchronize(context.stream));
    const double start = now();
    for (int i = 0; i < CALLS; i++) require(run(c, c->op));
    must(cudaStreamSynchronize(context.stream));
    return (now() - start) / CALLS;
}

int main(int argc, char **argv) {
    enum { ROUNDS = 7 };
    const int64_t rows = argc > 2 ? atoll(argv[1]) : 32768,
                  width = argc > 2 ? atoll(argv[2]) : 4096;
    require(mxk_plugin_load(MODULE));
    mxk_tensor *const matrices[] = {&x, &residual, &gradient, &y, &sum};
    for (size_t i = 0; i < MXK_COUNT(matrices); i++)
        *matrices[i] = on_device(mxk_matrix(NULL, MXK_BF16, rows, width));
    weight = on_device(mxk_vector(NULL, MXK_BF16, width));
    codes = on_device(mxk_vector(NULL, MXK_U8, rows * width));
    scales = on_device(mxk_vector(NULL, MXK_U8, rows * width / 16 + width));
    found_scale = on_device(mxk_vector(NULL, MXK_F32, 1));
    tokens = on_device(mxk_matrix(NULL, MXK_I64, rows, 1));
    statistics = on_device(mxk_vector(NULL, MXK_F32, rows));
    weight_grad = on_device(mxk_vector(NULL, MXK_F32, width));
    norm_bias_grad = on_device(weight_grad);
    context.scratch_bytes = (size_t)(65536 + (1024 + width) * (rows + 8));
    context.scratch = on_device(mxk_vector(NULL, MXK_U8, (int64_t)context.scratch_bytes)).data;

    printf("| %lld x %lld | µs | GB/s | Share of a copy |\n|---|--:|--:|--:|\n", (long long)rows,
           (long long)width);
    for (const bench_case *c = cases; c < cases + MXK_COUNT(cases); c++) {
        double times[ROUNDS], shares[ROUNDS];
        if (c->op == DEQUANTIZE) require(run(c, QUANTIZE));
        for (int i = 0; i < ROUNDS; i++) {
            times[i] = seconds_for(c);
            shares[i] = c->bytes / times[i] / (cases->bytes / seconds_for(cases));
        }
        const double time = median(times, ROUNDS);
        printf("| %s | %.1f | %.0f | %.0f%% |\n", c->name, 1e6 * time,
               1e-9 * c->bytes * (double)(rows * width) / time, 100 * median(shares, ROUNDS));
        fflush(stdout); /* a time limit may end the run */
    }
    return 0;
}
