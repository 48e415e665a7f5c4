/* The one file that is being written. It has a temporary name until it is complete, and an exit or
 * a signal before then removes it. Every failure is fatal. */
#ifndef MXKIT_CONVERT_OUTPUT_FILE_H
#define MXKIT_CONVERT_OUTPUT_FILE_H

#include <stdint.h>

#include "io/readers.h"

/* With a NULL `temporary`, it is mxkit-partial-HASH beside `path`. The same path always has the
 * same one, so a second run is refused while the first lasts, and removes what a kill has left. */
void output_open(const char *path, const char *temporary, int64_t bytes, readers allowed);

/* Any thread may call this. */
void output_write(int64_t offset, const void *bytes, int64_t count);

/* Waits until the bytes are on the disk, gives the file its name, and returns their sum. The name
 * is safe once its folder is synced. */
uint64_t output_commit(void);

uint64_t sum_of_bytes(const void *bytes, int64_t count);

/* All three steps, for a text and a newline. */
void write_text_file(const char *path, const char *text, readers allowed);

#endif
