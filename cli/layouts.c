#include "layouts.h"

#include <string.h>

/* Loaders want U8 here, and not the F4 and F8_E8M0 that safetensors also has. */
const layout layouts[LAYOUT_COUNT] = {
    {"mxfp4", "mxfp4-pack-quantized", MXK_E2M1, "_packed", MXK_U8, MXK_U8, 32, false},
    {"mxfp8", "mxfp8-quantized", MXK_E4M3, "", MXK_E4M3, MXK_U8, 32, false},
    {"nvfp4", "nvfp4-pack-quantized", MXK_E2M1, "_packed", MXK_U8, MXK_E4M3, 16, true},
};

bool is_weight_name(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.'), *leaf = dot ? dot + 1 : name;
    const size_t length = strlen("weight");
    return strncmp(leaf, "weight", length) == 0 && strcmp(leaf + length, suffix) == 0;
}
