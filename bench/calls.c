/* Prints, as Markdown, what each way of calling costs on one row, where the way matters most. */
#include <math.h>
#include <stdalign.h>
#include <stdio.h>

#include <mxkit/mxkit.h>

#include "core/common.h"
#include "formats/float.h"
#include "timing.h"

enum { WIDTH = 4096, MOST_ARGS = 12, CALLS = 500, ROUNDS = 301 };

static alignas(64) uint8_t memory[6][WIDTH * sizeof(float)];
static mxk_tensor x, residual, weight, out, sum, indices, codes, scales;
static mxk_mx_params mx = MXK_MX_PARAMS(MXK_E4M3);
static mxk_norm_params norm = MXK_NORM_PARAMS(1e-6F);
static const mxk_put_params put = MXK_PUT_PARAMS(1, MXK_REDUCE_ADD);
static const mxk_take_params take = MXK_TAKE_PARAMS(1);

static mxk_status quantize(void) { return mxk_mx_quantize(NULL, &x, &mx, &codes, &scales); }
static mxk_status rms_norm(void) { return mxk_rms_norm(NULL, &x, &norm, &out); }
static mxk_status layer_norm(void) { return mxk_layer_norm(NULL, &x, &norm, &out); }
static mxk_status scatter(void) {
    return mxk_put_along_axis(NULL, &x, &indices, &residual, &put, &out);
}
static mxk_status gather(void) { return mxk_take_along_axis(NULL, &x, &indices, &take, &out); }
static mxk_status copy(void) { return mxk_broadcast_copy(NULL, &x, &out); }

/* One piece of work, as a direct call and as a call by name. */
typedef struct call_case {
    mxk_status (*direct)(void);
    const char *op;
    mxk_arg args[MOST_ARGS];
} call_case;

static void make_tensors(void) {
    mxk_tensor *const rows[] = {&x, &residual, &weight, &out, &sum};
    for (size_t i = 0; i < MXK_COUNT(rows); i++) {
        *rows[i] = mxk_matrix(memory[i], MXK_BF16, 1, WIDTH);
        for (int j = 0; j < WIDTH; j++) mxk_store_float(MXK_BF16, memory[i], j, sinf((float)j));
    }
    weight = mxk_vector(weight.data, MXK_BF16, WIDTH);
    indices = mxk_matrix(memory[5], MXK_I32, 1, WIDTH);
    for (int32_t j = 0; j < WIDTH; j++)
        memcpy(memory[5] + (size_t)j * sizeof j, &(int32_t){j * 1237 % WIDTH}, sizeof j);
    mx.scale_rule = MXK_SCALE_CANN_ALG0;
    mx.scale_layout = MXK_SCALE_LAYOUT_PAIRED;
    require(mxk_mx_quantize_infer(&x, &mx, &codes, &scales));
    codes.data = out.data;
    scales.data = sum.data;
    norm.weight = &weight;
    norm.residual = &residual;
    norm.residual_out = &sum;
}

enum { DIRECT, PLAN, BY_NAME, WAYS };

static void measure_case(const call_case *which) {
    const void *data[MOST_ARGS];
    int count = 0, tensors = 0;
    for (const mxk_arg *arg = which->args; arg->name; arg++, count++)
        if (arg->count) data[tensors++] = arg->as.input->data;
    mxk_plan *plan;
    require(mxk_plan_create(which->op, which->args, count, &plan));

    double seconds[WAYS][ROUNDS], ratios[WAYS][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int way = 0; way < WAYS; way++) {
            const double start = now();
            for (int i = 0; i < CALLS; i++)
                require(way == DIRECT ? which->direct()
                        : way == PLAN ? mxk_plan_run(NULL, plan, data, tensors)
                                      : mxk_call(NULL, which->op, which->args, count));
            seconds[way][round] = (now() - start) / CALLS;
            ratios[way][round] = seconds[way][round] / seconds[DIRECT][round];
        }
    }
    printf("| `%s` | %.0f | %.2f | %.2f |\n", which->op, median(seconds[DIRECT], ROUNDS) * 1e9,
           median(ratios[PLAN], ROUNDS), median(ratios[BY_NAME], ROUNDS));
    mxk_plan_destroy(plan);
}

#define IN mxk_arg_input
#define OUT mxk_arg_output
#define INT mxk_arg_int
#define FLOAT mxk_arg_float
#define STRING mxk_arg_string

int main(void) {
    make_tensors();
    // clang-format off
    const call_case cases[] = {
        {quantize, "mx_quantize",
         {IN("x", &x), STRING("element", "e4m3"), STRING("scale_rule", "cann_alg0"),
          STRING("scale_layout", "paired"), OUT("data", &codes), OUT("scales", &scales)}},
        {quantize, "cann.DynamicMxQuant",
         {IN("x", &x), INT("axis", -1), STRING("round_mode", "rint"), INT("dst_type", 36),
          INT("blocksize", 32), INT("scale_alg", 0), OUT("y", &codes), OUT("mxscale", &scales)}},
        {rms_norm, "rms_norm",
         {IN("x", &x), IN("residual", &residual), IN("weight", &weight), FLOAT("epsilon", 1e-6),
          OUT("out", &out), OUT("residual_out", &sum)}},
        {rms_norm, "paddle.fused_rms_norm_quant",
         {IN("x", &x), IN("residual", &residual), IN("norm_weight", &weight), FLOAT("epsilon", 1e-6),
          INT("begin_norm_axis", 1), OUT("out", &out), OUT("residual_out", &sum)}},
        {layer_norm, "paddle.fused_bias_residual_layernorm",
         {IN("x", &x), IN("residual", &residual), IN("norm_weight", &weight), FLOAT("epsilon", 1e-6),
          INT("begin_norm_axis", 1), OUT("out", &out), OUT("residual_out", &sum)}},
        {scatter, "onnx.ScatterElements",
         {IN("data", &x), IN("indices", &indices), IN("updates", &residual), INT("axis", 1),
          STRING("reduction", "add"), OUT("output", &out)}},
        {gather, "torch.gather",
         {IN("self", &x), INT("dim", 1), IN("index", &indices), OUT("out", &out)}},
        {copy, "paddle.broadcast_tensors", {IN("X", &x), OUT("Out", &out)}},
    };
    // clang-format on
    printf("| 1 × %d, bf16 | Direct, ns | Plan / direct | By name / direct |\n|---|--:|--:|--:|\n",
           WIDTH);
    for (size_t i = 0; i < MXK_COUNT(cases); i++) measure_case(&cases[i]);
    return 0;
}
