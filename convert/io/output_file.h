/* A file that is being written. It has a temporary name until it is complete, and is removed if its
 * scope ends before then. */
#ifndef MXKIT_CONVERT_OUTPUT_FILE_H
#define MXKIT_CONVERT_OUTPUT_FILE_H

#include "io/json_text.h"
#include "io/readers.h"

typedef struct output_file output_file;

/* With a NULL `temporary`, it is mxkit-partial-HASH beside `path`. The same path always has the
 * same one, so a second run is refused while the first lasts, and removes what a kill has left.
 * `bytes` is its size, or 0 if that is not known. */
output_file *output_open(const char *path, const char *temporary, int64_t bytes, readers allowed);

/* Any thread may call this. */
void output_write(output_file *file, int64_t offset, const void *bytes, int64_t count);

/* Waits until the bytes are on the disk, gives the file its name, closes it, and returns their sum.
 * The name is safe once its folder is synced. */
uint64_t output_commit(output_file *file);

uint64_t sum_of_bytes(const void *bytes, int64_t count);

/* All three steps, for indented JSON and a newline. `member` may be NULL. */
void write_json_file(const char *path, json_object *object, const json_stream *member,
                     readers allowed);

#endif
