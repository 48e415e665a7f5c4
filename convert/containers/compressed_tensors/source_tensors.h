/* Accounts for every tensor of an input. One that is part of a weight's encoding, and that mxkit
 * does not decode, would be copied without its meaning, so it is refused. */
#ifndef MXKIT_CONVERT_SOURCE_TENSORS_H
#define MXKIT_CONVERT_SOURCE_TENSORS_H

#include "model/weights.h"

/* Checks the settings too. Takes the static scales for activations out of `list`, since they mean
 * nothing to a plain layer, and returns a new array of their names. */
json_object *account_for_source(const model *from, weight_list *list);

#endif
