/* The one file that is being written. It has a temporary name until it is complete, and an exit or
 * a signal before then removes it. Every failure is fatal. */
#ifndef MXKIT_CLI_OUTPUT_FILE_H
#define MXKIT_CLI_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdint.h>

/* For a file of the user's choice: it may exist only if `replace`, and never as `input_fd`. */
void output_check(const char *path, bool replace, int input_fd);

/* With a NULL `temporary`, one is made up beside `path`. A given one is locked against other runs.
 */
void output_open(const char *path, const char *temporary, int64_t bytes);

/* Any thread may call this. */
void output_write(int64_t offset, const void *bytes, int64_t count);

/* Gives the file its name, and returns the sum of the bytes written. They are first flushed to the
 * disk if `flush`, or if the name is taken. */
uint64_t output_commit(bool flush);

uint64_t sum_of_bytes(const void *bytes, int64_t count);

/* All three steps, for a text and a newline. */
void write_text_file(const char *path, const char *text);

#endif
