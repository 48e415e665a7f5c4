/* A checkpoint that is open for reading: one safetensors file, or a Hugging Face model folder. */
#ifndef MXKIT_CLI_MODEL_H
#define MXKIT_CLI_MODEL_H

#include "safetensors.h"

#define CONFIG_FILE "config.json"
#define INDEX_FILE "model.safetensors.index.json"

typedef struct model {
    const char *path;
    json_object *config; /* NULL for a single file */
    json_object *index;  /* NULL unless it is sharded */
    st_reader *shards;   /* by name */
    int shard_count;
    const st_tensor **tensors; /* by name */
    size_t tensor_count;
    int64_t bytes; /* of the shards */
} model;

/* Reads and checks every header. A failure is fatal. */
void open_model(model *opened, const char *path);
void close_model(model *opened);

/* The name of a shard within its folder. */
const char *shard_name(const st_reader *shard);

bool has_shard(const model *from, const char *name);

/* The tensor whose name is the first `length` bytes of `stem`, and then `suffix`. NULL if none is.
 */
const st_tensor *find_tensor(const model *from, const char *stem, size_t length,
                             const char *suffix);

/* A key of config.json, at its top or else in its text_config. NULL if it has none. */
json_object *config_value(const model *from, const char *key);

/* Whether either model_type is among some words, each of which has a space on both sides. */
bool is_of_type(const model *from, const char *types);

#endif
