/* The models that transformers 5.27 cannot load quantised, or can only in a way of their own. */
#ifndef MXKIT_CONVERT_LOADING_H
#define MXKIT_CONVERT_LOADING_H

#include "plan/conversion.h"

/* Fails if no layout of this model would load. */
void refuse_if_unloadable(const conversion *run);

/* Whether transformers must build the model with packed layers, and so without "dequantize". */
bool must_load_packed(const conversion *run);

/* The format for such a model, whose tasks have been selected. Fails if it would load in none. */
const layout *format_to_load_packed(conversion *run);

/* Sets the dtype in the output's config, for weights that transformers decodes to bf16 alone.
 * `are_bf16` says whether the source has them so. */
void make_bf16(conversion *run, bool are_bf16, const char *which);

#endif
