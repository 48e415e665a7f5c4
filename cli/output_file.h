/* The one file that a run writes. It has a temporary name until it is complete, and an exit or a
 * signal before then removes it. Every failure is fatal. */
#ifndef MXKIT_CLI_OUTPUT_FILE_H
#define MXKIT_CLI_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdint.h>

/* `path` may exist only if `replace`, and may never be the file open as `input_fd`, if any. */
void output_open(const char *path, bool replace, int input_fd);

void output_write(int64_t offset, const void *bytes, int64_t count);

/* Flushes the file to the disk, and gives it its name. */
void output_commit(void);

#endif
