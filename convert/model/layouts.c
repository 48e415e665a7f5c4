#include "model/layouts.h"

#include <string.h>

/* Loaders want U8 here, and not the F4 and F8_E8M0 that safetensors also has. */
const layout layouts[LAYOUT_COUNT] = {
    [MXFP4] = {"mxfp4", "mxfp4-pack-quantized", MXK_E2M1, "_packed", MXK_U8, MXK_U8, 32, false},
    [MXFP8] = {"mxfp8", "mxfp8-quantized", MXK_E4M3, "", MXK_E4M3, MXK_U8, 32, false},
    [NVFP4] = {"nvfp4", "nvfp4-pack-quantized", MXK_E2M1, "_packed", MXK_U8, MXK_E4M3, 16, true},
};

const layout channel_fp8 = {"channel FP8", "float-quantized", MXK_E4M3, "",
                            MXK_E4M3,      MXK_F32,           0,        false};

const char *leaf_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool is_weight_name(const char *name, const char *suffix) {
    const char *leaf = leaf_of(name);
    const size_t length = strlen("weight");
    return strncmp(leaf, "weight", length) == 0 && strcmp(leaf + length, suffix) == 0;
}
