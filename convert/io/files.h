/* Paths, folders and locks. A failure is fatal, unless the function says otherwise. */
#ifndef MXKIT_CONVERT_FILES_H
#define MXKIT_CONVERT_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "io/json_text.h"
#include "io/readers.h"

/* A new string. */
char *join_path(const char *folder, const char *name) __attribute__((returns_nonnull));

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *ending);

/* Whether `folder` has an entry of that name, be it only a broken link. */
bool has_entry(const char *folder, const char *name);

/* The entries but . and .., by name. free_entries releases them. */
int list_folder(const char *path, struct dirent ***entries);
void free_entries(struct dirent **entries, int count);

/* Whether `path`, once its links are followed, is the real path `folder` or lies under it. */
bool is_within(const char *path, const char *folder);

/* With errno as the cause. */
_Noreturn void fail_to_write(const char *path);

/* Follows no link. It need not exist. False, with errno, if something stays. */
bool remove_tree(const char *path);

/* It may exist, but not as a link. */
void make_folder(const char *path, readers allowed);

/* Waits until the entries of the folder, or of the one that `path` is in, are on the disk. */
void sync_folder(const char *path);
void sync_parent(const char *path);

/* Takes LOCK_SH or LOCK_EX, unless another process is in the way. True where there are no locks. */
bool try_lock(int fd, int kind);

/* Whether `path` still names the open file. A lock on one that has been removed guards nothing. */
bool is_open_as(int fd, const char *path);

/* Opens a regular file, and never waits as for a pipe. Else complains, and returns -1. */
int open_regular(const char *path, struct stat *status);

/* Complains, and returns false, unless it gets them all. */
bool read_fully(int fd, const char *path, int64_t offset, void *bytes, int64_t count);

/* The JSON in a file that may be missing or broken, in which case it is NULL. */
json_object *peek_json(const char *folder, const char *name);

#endif
