/* Paths and small files. Every failure is fatal. */
#ifndef MXKIT_CLI_FILES_H
#define MXKIT_CLI_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "json_text.h"

/* A new string. */
char *join_path(const char *folder, const char *name) __attribute__((returns_nonnull));

bool ends_with(const char *text, const char *ending);

/* Whether `folder` has an entry of that name, be it only a broken link. */
bool has_entry(const char *folder, const char *name);

/* The entries but . and .., by name. free_entries releases them. */
int list_folder(const char *path, struct dirent ***entries);
void free_entries(struct dirent **entries, int count);

/* Whether `path`, once its links are followed, is the real path `folder` or lies under it. */
bool is_within(const char *path, const char *folder);

/* Follows no link. It need not exist. */
void remove_tree(const char *path);

/* It may exist. */
void make_folder(const char *path);

/* Opens a regular file, and never waits as for a pipe. Else complains, and returns -1. */
int open_regular(const char *path, struct stat *status);

/* Complains, and returns false, unless it gets them all. */
bool read_fully(int fd, const char *path, int64_t offset, void *bytes, int64_t count);

json_object *read_json_file(const char *path);

#endif
