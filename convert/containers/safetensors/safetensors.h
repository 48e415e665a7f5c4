/* The safetensors format: a little-endian u64, that many bytes of JSON, and the tensors' data. */
#ifndef MXKIT_CONVERT_SAFETENSORS_H
#define MXKIT_CONVERT_SAFETENSORS_H

#include "model/tensor.h"

enum { SAFETENSORS_LENGTH_BYTES = 8 };

/* Reads and checks the header. */
void open_safetensors(input_shard *shard, const char *path);

/* Sorts the tensors into their order in the file, and sets their offsets. `metadata` gains a format
 * if it has none. */
file_header lay_out_safetensors(stored_tensor **tensors, size_t count, json_object *metadata);

#endif
