/* The format of a mixture's experts, which is not always that of its other layers.
 *
 * transformers 5.27 decodes experts in a step of their own, while it stacks them. That step drops
 * NVFP4's global scale, misreads MXFP8's scales, gives bf16 whatever the model's dtype, and under a
 * 4-bit scheme loses any weight that is not quantised. The formats here come through it whole, and
 * vLLM takes them too. */
#ifndef MXKIT_CONVERT_EXPERT_FORMAT_H
#define MXKIT_CONVERT_EXPERT_FORMAT_H

#include "plan/conversion.h"

typedef struct format_choice {
    const layout *dense;
    const layout *experts; /* NULL if the config needs no word on them */
    bool has_unit_scale;   /* the experts are NVFP4 under a global scale of 1 */
} format_choice;

/* For tasks that have been selected. Notes any departure from --format, and may set the dtype in
 * the output's config. It can read a sample of the experts. */
format_choice choose_formats(conversion *run);

#endif
