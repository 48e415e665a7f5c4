/* Prints a hash of many norms' results on each tier, to be compared between machines. Every other
 * operator has an exact oracle. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <mxkit/mxkit.h>

enum { ROWS = 8, WIDEST = 9000, ELEMENTS = ROWS * WIDEST };

static uint64_t mix(uint64_t state, uint64_t value) { return (state ^ value) * 0x100000001B3; }

/* Exponents vary a little, and every other row has a large mean. */
static void fill(mxk_dtype dtype, uint8_t *bytes, int64_t width, uint64_t seed) {
    const int size = mxk_dtype_bits(dtype) / 8;
    for (int64_t i = 0; i < ROWS * width * size; i++) {
        bytes[i] = (uint8_t)((seed = mix(seed, (uint64_t)i)) >> 32);
        if (i % size == size - 1) bytes[i] = (bytes[i] & (i / size / width % 2 ? 0x83 : 0)) | 0x3C;
    }
}

static uint64_t digest(const mxk_context *context) {
    static uint8_t x[4 * ELEMENTS], residual[4 * ELEMENTS], y[4 * (ELEMENTS + ROWS)];
    uint64_t state = 1;
    for (int64_t n = 0, width = 1; width <= WIDEST; n++, width += 1 + width / 12) {
        const mxk_dtype dtype = (mxk_dtype)(MXK_F32 + n % 3);
        const mxk_tensor in = mxk_matrix(x, dtype, ROWS, width),
                         out = mxk_matrix(y, dtype, ROWS, width);
        const mxk_tensor added = mxk_matrix(residual, dtype, ROWS, width);
        const mxk_tensor weight = mxk_vector(residual, dtype, width);
        const mxk_tensor stats = mxk_vector(y + mxk_nbytes(&out), MXK_F32, ROWS);
        mxk_norm_params params = MXK_NORM_PARAMS(1e-6F);
        params.residual = &added, params.weight = &weight, params.inv_std = &stats;
        fill(dtype, x, width, 1), fill(dtype, residual, width, 2);
        if ((n % 2 ? mxk_rms_norm : mxk_layer_norm)(context, &in, &params, &out) != MXK_OK) abort();
        for (size_t i = 0; i < mxk_nbytes(&out) + mxk_nbytes(&stats); i++) state = mix(state, y[i]);
    }
    return state;
}

int main(void) {
    for (mxk_context context = MXK_CONTEXT, used = MXK_CONTEXT; ++context.max_isa <= MXK_ISA_NEON;)
        if (mxk_context_resolve(&context, &used) == MXK_OK && used.max_isa == context.max_isa)
            printf("%016" PRIx64 " %s\n", digest(&context), mxk_isa_name(context.max_isa));
    return 0;
}
