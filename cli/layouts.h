/* How compressed-tensors stores the weight of a module M in each MX format. */
#ifndef MXKIT_CLI_LAYOUTS_H
#define MXKIT_CLI_LAYOUTS_H

#include <mxkit/tensor.h>

enum { LAYOUT_BLOCK = 32 };

/* M.weight [N, K] becomes its codes, and M.weight_scale, U8 [N, K / 32]. */
#define SCALE_SUFFIX "_scale"

typedef struct layout {
    const char *name;
    mxk_dtype element;
    const char *codes_suffix; /* after "M.weight" */
    mxk_dtype codes_dtype;
    int codes_per_byte;
} layout;

enum { LAYOUT_COUNT = 2 };
extern const layout layouts[LAYOUT_COUNT];

/* Whether `name` is M.weight, or a bare "weight", followed by `suffix`. */
bool is_weight_name(const char *name, const char *suffix);

#endif
