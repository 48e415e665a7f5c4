/* A checkpoint that is open for reading: one safetensors file, or a Hugging Face model folder. */
#ifndef MXKIT_CONVERT_MODEL_H
#define MXKIT_CONVERT_MODEL_H

#include "containers/safetensors/safetensors.h"
#include "io/readers.h"

#define CONFIG_FILE "config.json"
#define SINGLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"

typedef struct model {
    const char *path;
    json_object *config; /* NULL for a single file */
    json_object *index;  /* NULL unless it is sharded */
    json_object *files;  /* of a folder: the set of those two names and the shards' */
    file_version config_version, index_version;
    readers readers;     /* of every shard */
    input_shard *shards; /* by name */
    int shard_count;
    const stored_tensor **tensors; /* by name */
    size_t tensor_count;
    int64_t bytes; /* of the shards */
} model;

/* Reads and checks every header. A failure is fatal. */
void open_model(model *opened, const char *path);
void close_model(model *opened);

/* Fatal if any of its files has changed since it was opened. */
void require_same_model(const model *opened);

/* The name of a shard within its folder. */
const char *shard_name(const input_shard *shard);

bool has_shard(const model *from, const char *name);

/* The tensor whose name is the first `length` bytes of `stem`, and then `suffix`. NULL if none is.
 */
const stored_tensor *find_tensor(const model *from, const char *stem, size_t length,
                                 const char *suffix);

#endif
