/* mxkit-sample OUT: one transformer layer's worth of random bf16 weights, for `make demo`. */
#include <stdlib.h>

#include "core/common.h"
#include "formats/float.h"
#include "output_file.h"
#include "report.h"
#include "safetensors.h"

enum { HIDDEN = 2048, INNER = 5632, VOCABULARY = 1024 };

/* Near enough to normal, with the spread of trained weights. */
static float random_weight(void) {
    const uint32_t bits = (uint32_t)mrand48();
    const uint32_t sum = (bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24);
    return ((float)sum - 510) * (0.02F / 147.8F); /* the mean and deviation of four bytes' sum */
}

int main(int argc, char **argv) {
    if (argc != 2) fatal("usage: mxkit-sample OUT");
    st_tensor tensors[] = {
        st_new_matrix("model.embed_tokens.weight", MXK_BF16, VOCABULARY, HIDDEN),
        st_new_matrix("model.layers.0.self_attn.qkv_proj.weight", MXK_BF16, INT64_C(3) * HIDDEN,
                      HIDDEN),
        st_new_matrix("model.layers.0.self_attn.o_proj.weight", MXK_BF16, HIDDEN, HIDDEN),
        st_new_matrix("model.layers.0.mlp.up_proj.weight", MXK_BF16, INNER, HIDDEN),
        st_new_matrix("model.layers.0.mlp.down_proj.weight", MXK_BF16, HIDDEN, INNER),
    };
    output_open(argv[1], true, -1);
    st_write_header(tensors, MXK_COUNT(tensors), NULL);
    srand48(1);
    for (st_tensor *tensor = tensors; tensor < tensors + MXK_COUNT(tensors); tensor++) {
        uint16_t run[HIDDEN];
        for (int64_t at = 0; at < tensor->bytes; at += (int64_t)sizeof run) {
            for (int i = 0; i < HIDDEN; i++) run[i] = mxk_f32_to_bf16(random_weight());
            output_write(tensor->offset + at, run, sizeof run);
        }
        json_object_put(tensor->shape);
    }
    output_commit();
    return 0;
}
