/* gpu_bench [ROWS COLUMNS]: each CUDA kernel on bf16, against a device-to-device copy in the same
 * run. A share is the ratio of their rates, in bytes read and written. */
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>
#include <mxkit/mxkit.h>

#include "../timing.h"
#include "formats/float.h"

static mxk_context context = MXK_CONTEXT;
static mxk_tensor x, residual, weight, y, sum, codes, scales, tokens;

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
        if (view.dtype == MXK_BF16) mxk_store_float(MXK_BF16, host, i, (float)three * 0x1p-15F - 3);
        if (view.dtype == MXK_I64) ((int64_t *)host)[i] = (int64_t)(state >> 32) % count;
    }
    view.device.type = MXK_DEVICE_CUDA;
    must(cudaMallocAsync(&view.data, mxk_nbytes(&view), context.stream));
    must(cudaMemcpyAsync(view.data, host, mxk_nbytes(&view), cudaMemcpyHostToDevice,
                         context.stream));
    free(host);
    return view;
}

typedef enum op { COPY, QUANTIZE, DEQUANTIZE, RMS_NORM, LAYER_NORM, TAKE, ADD_ROWS } op;

typedef struct bench_case {
    const char *name;
    op op;
    double bytes; /* for each element */
    mxk_dtype element;
    bool is_nvfp4, runs_down;
} bench_case;

static const bench_case cases[] = {
    {"copy", COPY, .bytes = 4},
    {"to mxfp8", QUANTIZE, 3 + 1. / 32, .element = MXK_E4M3},
    {"to mxfp4", QUANTIZE, 2.5 + 1. / 32, .element = MXK_E2M1},
    {"to nvfp4", QUANTIZE, 2.5 + 1. / 16, MXK_E2M1, .is_nvfp4 = true},
    {"to mxfp8, axis 0", QUANTIZE, 3 + 1. / 32, MXK_E4M3, .runs_down = true},
    {"from mxfp8", DEQUANTIZE, 3 + 1. / 32, .element = MXK_E4M3},
    {"from mxfp4", DEQUANTIZE, 2.5 + 1. / 32, .element = MXK_E2M1},
    {"add + rms_norm", RMS_NORM, .bytes = 8},
    {"add + rms_norm + mxfp8", RMS_NORM, 7 + 1. / 32, .element = MXK_E4M3},
    {"add + layer_norm", LAYER_NORM, .bytes = 8},
    {"take rows", TAKE, .bytes = 4},
    {"add rows, in order", ADD_ROWS, .bytes = 6},
};

static mxk_status run(const bench_case *c) {
    const mxk_tensor global = mxk_vector(&(float){0.001F}, MXK_F32, 1);
    mxk_mx_params mx = MXK_MX_PARAMS(c->element);
    if (c->is_nvfp4) mx = (mxk_mx_params)MXK_NVFP4_PARAMS, mx.global_scale = &global;
    if (c->runs_down) mx.axis = 0;
    mxk_norm_params norm = MXK_NORM_PARAMS(1e-6F);
    norm.residual = &residual, norm.residual_out = &sum, norm.weight = &weight;
    mxk_tensor out = y, blocks = scales;
    if (c->element) {
        require(mxk_mx_quantize_infer(&x, &mx, &out, &blocks));
        out.data = codes.data, blocks.data = scales.data;
        norm.mx_quant = &mx, norm.scales = &blocks;
    }
    switch (c->op) {
    case QUANTIZE: return mxk_mx_quantize(&context, &x, &mx, &out, &blocks);
    case DEQUANTIZE: return mxk_mx_dequantize(&context, &out, &blocks, &mx, &y);
    case RMS_NORM: return mxk_rms_norm(&context, &x, &norm, &out);
    case LAYER_NORM: return mxk_layer_norm(&context, &x, &norm, &out);
    case TAKE:
        return mxk_take_along_axis(&context, &x, &tokens, &(mxk_take_params)MXK_TAKE_PARAMS(0), &y);
    case ADD_ROWS:
        return mxk_put_along_axis(&context, &y, &tokens, &x,
                                  &(mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_ADD), &y);
    default:
        must(cudaMemcpyAsync(y.data, x.data, mxk_nbytes(&x), cudaMemcpyDeviceToDevice,
                             context.stream));
        return MXK_OK;
    }
}

static double seconds_for(const bench_case *c) {
    enum { CALLS = 50 };
    must(cudaStreamSynchronize(context.stream));
    const double start = now();
    for (int i = 0; i < CALLS; i++) require(run(c));
    must(cudaStreamSynchronize(context.stream));
    return (now() - start) / CALLS;
}

int main(int argc, char **argv) {
    enum { ROUNDS = 7 };
    const int64_t rows = argc > 2 ? atoll(argv[1]) : 32768,
                  width = argc > 2 ? atoll(argv[2]) : 4096;
    require(mxk_plugin_load(MODULE));
    mxk_tensor *const matrices[] = {&x, &residual, &y, &sum};
    for (size_t i = 0; i < MXK_COUNT(matrices); i++)
        *matrices[i] = on_device(mxk_matrix(NULL, MXK_BF16, rows, width));
    weight = on_device(mxk_vector(NULL, MXK_BF16, width));
    codes = on_device(mxk_vector(NULL, MXK_U8, rows * width));
    scales = on_device(mxk_vector(NULL, MXK_U8, rows * width / 16 + width));
    tokens = on_device(mxk_matrix(NULL, MXK_I64, rows, 1));
    context.scratch_bytes = (size_t)(65536 + 1024 * rows);
    context.scratch = on_device(mxk_vector(NULL, MXK_U8, (int64_t)context.scratch_bytes)).data;

    printf("| %lld x %lld | µs | GB/s | Share of a copy |\n|---|--:|--:|--:|\n", (long long)rows,
           (long long)width);
    for (const bench_case *c = cases; c < cases + MXK_COUNT(cases); c++) {
        double times[ROUNDS], shares[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) {
            times[i] = seconds_for(c);
            shares[i] = c->bytes / times[i] / (cases->bytes / seconds_for(cases));
        }
        const double time = median(times, ROUNDS);
        printf("| %s | %.1f | %.0f | %.0f%% |\n", c->name, 1e6 * time,
               1e-9 * c->bytes * (double)(rows * width) / time, 100 * median(shares, ROUNDS));
    }
    return 0;
}
