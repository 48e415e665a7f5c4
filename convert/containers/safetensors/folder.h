/* A Hugging Face model folder: a config, and one safetensors file or an index and its shards. */
#ifndef MXKIT_CONVERT_FOLDER_H
#define MXKIT_CONVERT_FOLDER_H

#include "plan/conversion.h"

#define SINGLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"

/* Reads and checks every header of such a folder, or of one file. */
void open_model(model *opened, const char *path, progress *made);

/* For shard `index`, which counts from 0. */
const char *name_shard(int index, int count);

/* Writes the index, if the shards need one, and then the config. */
void write_index_and_config(const conversion *run, const char *folder);

/* The set of a folder's config, index and shards, from whatever is left of them. */
json_object *model_files_in(const char *folder);

/* Whether the first of those shards that is there has that key in its metadata. */
bool has_metadata(const char *folder, json_object *model_files, const char *key);

#endif
