/* mxkit-sample OUT: one transformer layer's worth of random bf16 weights, for `make demo`. */
#include <stdio.h>
#include <stdlib.h>

#include "containers/safetensors/safetensors.h"
#include "core/common.h"
#include "formats/float.h"
#include "io/output_file.h"

enum { HIDDEN = 2048, INNER = 5632, VOCABULARY = 1024 };

/* Near enough to normal, with the spread of trained weights. */
static float random_weight(void) {
    const uint32_t bits = (uint32_t)mrand48();
    const uint32_t sum = (bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24);
    return ((float)sum - 510) * (0.02F / 147.8F); /* the mean and deviation of four bytes' sum */
}

static stored_tensor *matrix(const char *module, int64_t rows, int64_t columns) {
    return new_tensor(format_text("%s.weight", module), stored_dtype_for(MXK_BF16), 2,
                      (int64_t[]){rows, columns});
}

static void write_sample(void *path) {
    stored_tensor *tensors[] = {
        matrix("model.embed_tokens", VOCABULARY, HIDDEN),
        matrix("model.layers.0.self_attn.qkv_proj", INT64_C(3) * HIDDEN, HIDDEN),
        matrix("model.layers.0.self_attn.o_proj", HIDDEN, HIDDEN),
        matrix("model.layers.0.mlp.up_proj", INNER, HIDDEN),
        matrix("model.layers.0.mlp.down_proj", HIDDEN, INNER),
    };
    const file_header header = lay_out_safetensors(tensors, MXK_COUNT(tensors), new_object());
    output_file *file = output_open(path, NULL, header.file_bytes, ANY_READER);
    output_write(file, 0, header.bytes, header.length);
    srand48(1);
    for (int64_t at = header.length; at < header.file_bytes;
         at += HIDDEN * (int64_t)sizeof(uint16_t)) {
        uint16_t row[HIDDEN];
        for (int i = 0; i < HIDDEN; i++) row[i] = mxk_f32_to_bf16(random_weight());
        output_write(file, at, row, sizeof row);
    }
    output_commit(file);
}

int main(int argc, char **argv) {
    if (argc != 2) return fputs("usage: mxkit-sample OUT\n", stderr), 2;
    const mxk_convert_result result = attempt(write_sample, argv[1]);
    if (result.message) fprintf(stderr, "mxkit-sample: %s\n", result.message);
    free(result.message);
    return result.status != MXK_CONVERT_OK;
}
