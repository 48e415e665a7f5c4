/* Applies the rules to a checkpoint, from its headers alone. */
#ifndef MXKIT_CLI_SELECTION_H
#define MXKIT_CLI_SELECTION_H

#include "conversion.h"

/* Makes and plans the tasks, with a reason each. Fatal if the checkpoint cannot be converted
 * safely, or has nothing to convert. */
void select_weights(conversion *run);

/* The name of the module that a weight belongs to, as a new string. */
char *module_of(const weight *w);

/* A matrix named M.weight, which a runtime may take for a linear layer's. */
static inline bool is_weight_matrix(const weight *w) {
    return w->is_matrix && is_weight_name(w->name, "");
}

#endif
