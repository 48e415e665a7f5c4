/* What the converter needs of a container: the files, names and settings in which some runtimes
 * keep a model. containers/ has the implementations, and all else reaches them through these. */
#ifndef MXKIT_CONVERT_CONTAINER_H
#define MXKIT_CONVERT_CONTAINER_H

#include "plan/conversion.h"

typedef struct container_reader {
    /* Reads and checks every header. */
    void (*open)(model *opened, const char *path, progress *made);
    /* Groups codes with their scales. What it cannot decode gets a `fault`. */
    weight_list (*find_weights)(const model *from);
    /* Refuses any tensor or setting that a conversion would lose. Takes out of the list those
     * that no output needs, and returns an array of their names. */
    json_object *(*account_for)(const model *from, weight_list *list);
    /* A copy of a folder's config, without what it says of the encoding. */
    json_object *(*plain_config)(const model *from);
} container_reader;

typedef struct container_writer {
    /* Makes and plans the tasks for --format, and sets the config, so that its runtimes load them.
     */
    void (*plan_quantising)(conversion *run);
    /* Gives a weight that is quantised its tensors. The rest of `placed->to` is set. */
    void (*place_codes)(placement *placed);
    /* For shard `index`, from 0, where the output does not keep the input's. */
    const char *(*name_shard)(int index, int count);
    /* Sets the tensors' offsets, and may reorder them. */
    file_header (*lay_out)(stored_tensor **tensors, size_t count, json_object *metadata);
    /* Writes what a folder has besides its shards and side files. */
    void (*finish_folder)(const conversion *run, const char *folder);
    /* The set of those names and the shards', if this writer made the folder. Otherwise NULL. */
    json_object *(*files_written_in)(const char *folder);
} container_writer;

#endif
