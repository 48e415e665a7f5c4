/* The readers and writers that there are. */
#ifndef MXKIT_CONVERT_CONTAINERS_H
#define MXKIT_CONVERT_CONTAINERS_H

#include "plan/container.h"

/* Plain or quantised safetensors, as one file or a Hugging Face folder. */
extern const container_reader safetensors_reader;

/* The same, with quantised weights as compressed-tensors has them. */
extern const container_writer compressed_tensors_writer;

#endif
