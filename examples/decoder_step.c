/* One token through the feed-forward half of a few decoder layers with MXFP8 matrix products.
 * Between the layers, one call adds the residual in place, normalises, and quantises.
 *
 *   cc decoder_step.c $(pkg-config --cflags --libs mxkit) -lm -o decoder_step */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <mxkit/mxkit.h>

enum { LAYERS = 4, WIDTH = 128, BLOCKS = WIDTH / 32 };

static const mxk_mx_params MXFP8 = MXK_MX_PARAMS(MXK_E4M3);
static const float EPSILON = 1e-6F;

typedef struct layer {
    float norm_weight[WIDTH], matrix[WIDTH][WIDTH], bias[WIDTH];
} layer;

static void check(mxk_status status) {
    if (status == MXK_OK) return;
    fprintf(stderr, "%s\n", mxk_last_error());
    exit(1);
}

/* With a ReLU after it. */
static void multiply(const layer *own, const float *input, float *output) {
    for (int i = 0; i < WIDTH; i++) {
        float sum = 0;
        for (int j = 0; j < WIDTH; j++) sum += own->matrix[i][j] * input[j];
        output[i] = fmaxf(sum, 0);
    }
}

/* Stands in for an engine's kernel, which would read the codes and scales themselves. */
static void multiply_mx(const layer *own, const mxk_tensor *codes, const mxk_tensor *scales,
                        float *output) {
    float input[WIDTH];
    const mxk_tensor decoded = mxk_vector(input, MXK_F32, WIDTH);
    check(mxk_mx_dequantize(NULL, codes, scales, &MXFP8, &decoded));
    multiply(own, input, output);
}

/* `stream` is the residual stream. What each layer adds to it, its product and its bias, is left
 * for the next norm to add. */
static void step(const layer *layers, float *stream, float *hidden) {
    uint8_t code_bytes[WIDTH], scale_bytes[BLOCKS];
    const mxk_tensor x = mxk_vector(hidden, MXK_F32, WIDTH);
    const mxk_tensor residual = mxk_vector(stream, MXK_F32, WIDTH);
    const mxk_tensor codes = mxk_vector(code_bytes, MXK_E4M3, WIDTH);
    const mxk_tensor scales = mxk_vector(scale_bytes, MXK_E8M0, BLOCKS);
    mxk_tensor bias;
    mxk_norm_params params = MXK_NORM_PARAMS(EPSILON);
    params.residual = params.residual_out = &residual;

    for (int i = 0; i < LAYERS; i++) {
        const mxk_tensor weight = mxk_vector(layers[i].norm_weight, MXK_F32, WIDTH);
        mxk_norm_params quantising = params;
        quantising.weight = &weight;
        quantising.mx_quant = &MXFP8;
        quantising.scales = &scales;
        check(mxk_rms_norm(NULL, &x, &quantising, &codes));
        multiply_mx(&layers[i], &codes, &scales, hidden);
        bias = mxk_vector(layers[i].bias, MXK_F32, WIDTH);
        params.bias = &bias;
    }
    check(mxk_rms_norm(NULL, &x, &params, &x)); /* the final norm, wholly in place */
}

static void normalise(const float *values, const float *weight, float *out) {
    float squares = 0;
    for (int j = 0; j < WIDTH; j++) squares += values[j] * values[j];
    for (int j = 0; j < WIDTH; j++)
        out[j] = values[j] / sqrtf(squares / WIDTH + EPSILON) * (weight ? weight[j] : 1);
}

/* The same step in plain f32, to compare with. */
static void plain_step(const layer *layers, float *stream, float *hidden) {
    for (int i = 0; i < LAYERS; i++) {
        float input[WIDTH];
        normalise(stream, layers[i].norm_weight, input);
        multiply(&layers[i], input, hidden);
        for (int j = 0; j < WIDTH; j++) stream[j] += hidden[j] + layers[i].bias[j];
    }
    normalise(stream, NULL, hidden);
}

/* From -1 to 1, and the same on every machine. */
static float made_up(void) {
    static uint32_t state;
    state = state * 1664525 + 1013904223;
    return (float)(state >> 16) / 32768 - 1;
}

int main(void) {
    static layer layers[LAYERS];
    for (layer *own = layers; own < layers + LAYERS; own++) {
        for (int i = 0; i < WIDTH; i++) {
            own->norm_weight[i] = 1 + made_up() / 4;
            own->bias[i] = made_up() / 4;
            for (int j = 0; j < WIDTH; j++) own->matrix[i][j] = made_up() / 8;
        }
    }
    float streams[2][WIDTH], results[2][WIDTH] = {{0}};
    for (int j = 0; j < WIDTH; j++) streams[0][j] = streams[1][j] = made_up();
    step(layers, streams[0], results[0]);
    plain_step(layers, streams[1], results[1]);

    float squares = 0;
    for (int j = 0; j < WIDTH; j++) squares += powf(results[0][j] - results[1][j], 2);
    printf("%d layers in MXFP8 differ from f32 by %.1f%%\n", LAYERS,
           100 * sqrt((double)squares / WIDTH));
    return 0;
}
