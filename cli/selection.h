/* Which tensors of a checkpoint to quantise. A file does not record what kind of module a tensor
 * belongs to, so this goes by name and shape. */
#ifndef MXKIT_CLI_SELECTION_H
#define MXKIT_CLI_SELECTION_H

#include "options.h"
#include "safetensors.h"

/* A flag for each tensor, which the caller frees. Says which weight matrices are kept, and why.
 * Fatal if the file cannot be converted safely, or has nothing to convert. */
bool *select_tensors(const st_reader *input, const options *given);

#endif
