/* Runs the real command in a folder of its own, on files that the tests write byte by byte. */
#ifndef MXKIT_TESTS_CLI_HARNESS_H
#define MXKIT_TESTS_CLI_HARNESS_H

#include <json.h>

#include "support/mx_checks.h"

/* RUN, in a new empty folder. */
#define RUN_IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

/* Runs a shell command, where `mxkit` is the one under test. Fails unless it exits with `status`
 * and prints `words`, on either stream. */
void expect_run(const char *command, int status, const char *words);

/* What the last command printed. */
const char *printed(void);

int files_in_folder(void);

/* A safetensors file of this header text, with ' for ", and this data. NULL data is zeros. */
void write_file(const char *path, const char *header, const void *data, int64_t bytes);

typedef struct test_tensor {
    const char *name, *dtype, *shape;
    int64_t bytes;
    const void *data; /* NULL: zeros */
} test_tensor;

/* The tensors in the order given, unaligned, with the metadata {"note": "a/b é"}. */
void write_tensors(const char *path, const test_tensor *tensors, int count);

/* Fails unless the file has exactly these tensors, aligned and covering its data, and that metadata
 * with a format added. It does not use the command's own reader. */
void expect_tensors(const char *path, const test_tensor *tensors, int count);

#endif
