/* The quantization_config of config.json, as compressed-tensors reads it. */
#ifndef MXKIT_CLI_QUANTIZATION_CONFIG_H
#define MXKIT_CLI_QUANTIZATION_CONFIG_H

#include "expert_format.h"

/* For tasks that have been planned. */
json_object *new_quantization_config(const conversion *run, const format_choice *choice);

#endif
