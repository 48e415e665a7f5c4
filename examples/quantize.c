/* Quantises a matrix to MXFP8, dequantises it, and shows what became of a few values.
 *
 *   cc quantize.c $(pkg-config --cflags --libs mxkit) -o quantize */
#include <stdio.h>
#include <stdlib.h>

#include <mxkit/mxkit.h>

enum { ROWS = 4, COLUMNS = 64 };

static void check(mxk_status status) {
    if (status == MXK_OK) return;
    fprintf(stderr, "%s\n", mxk_last_error());
    exit(1);
}

int main(void) {
    float values[ROWS * COLUMNS], restored[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i] = (float)(i + 1) / 10;

    const mxk_tensor x = mxk_matrix(values, MXK_F32, ROWS, COLUMNS);
    const mxk_mx_params mx = MXK_MX_PARAMS(MXK_E4M3);
    mxk_tensor data, scales;
    check(mxk_mx_quantize_infer(&x, &mx, &data, &scales));
    uint8_t *codes = data.data = malloc(mxk_nbytes(&data));
    uint8_t *scale_bytes = scales.data = malloc(mxk_nbytes(&scales));
    check(mxk_mx_quantize(NULL, &x, &mx, &data, &scales));

    const mxk_tensor out = mxk_matrix(restored, MXK_F32, ROWS, COLUMNS);
    check(mxk_mx_dequantize(NULL, &data, &scales, &mx, &out));
    for (int i = 0; i < 4; i++)
        printf("%g -> code 0x%02x, scale %d -> %g\n", (double)values[i], codes[i], scale_bytes[0],
               (double)restored[i]);
    free(codes);
    free(scale_bytes);
    return 0;
}
