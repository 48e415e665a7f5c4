/* mxkit-sample OUT: one transformer layer's worth of random bf16 weights, for `make demo`. */
#include <stdlib.h>

#include "containers/safetensors/safetensors.h"
#include "core/common.h"
#include "formats/float.h"
#include "io/output_file.h"
#include "messages.h"

enum { HIDDEN = 2048, INNER = 5632, VOCABULARY = 1024 };

/* Near enough to normal, with the spread of trained weights. */
static float random_weight(void) {
    const uint32_t bits = (uint32_t)mrand48();
    const uint32_t sum = (bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24);
    return ((float)sum - 510) * (0.02F / 147.8F); /* the mean and deviation of four bytes' sum */
}

static stored_tensor matrix(const char *module, int64_t rows, int64_t columns) {
    return st_new_tensor(format_text("%s.weight", module), stored_dtype_for(MXK_BF16),
                         st_new_shape(2, (int64_t[]){rows, columns}));
}

int main(int argc, char **argv) {
    if (argc != 2) fatal("usage: mxkit-sample OUT");
    stored_tensor tensors[] = {
        matrix("model.embed_tokens", VOCABULARY, HIDDEN),
        matrix("model.layers.0.self_attn.qkv_proj", INT64_C(3) * HIDDEN, HIDDEN),
        matrix("model.layers.0.self_attn.o_proj", HIDDEN, HIDDEN),
        matrix("model.layers.0.mlp.up_proj", INNER, HIDDEN),
        matrix("model.layers.0.mlp.down_proj", HIDDEN, INNER),
    };
    stored_tensor *order[MXK_COUNT(tensors)];
    for (size_t i = 0; i < MXK_COUNT(tensors); i++) order[i] = &tensors[i];
    json_object *metadata = new_object();
    const file_header header = lay_out_safetensors(order, MXK_COUNT(tensors), metadata);
    output_open(argv[1], NULL, header.file_bytes, ANY_READER);
    output_write(0, header.bytes, header.length);
    json_object_put(metadata);
    free(header.bytes);
    srand48(1);
    for (stored_tensor *tensor = tensors; tensor < tensors + MXK_COUNT(tensors); tensor++) {
        uint16_t run[HIDDEN];
        for (int64_t at = 0; at < tensor->bytes; at += (int64_t)sizeof run) {
            for (int i = 0; i < HIDDEN; i++) run[i] = mxk_f32_to_bf16(random_weight());
            output_write(tensor->offset + at, run, sizeof run);
        }
        st_release(tensor);
    }
    output_commit();
    return 0;
}
