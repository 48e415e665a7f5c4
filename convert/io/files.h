/* Paths, folders and locks.  */
#ifndef MXKIT_CONVERT_FILES_H
#define MXKIT_CONVERT_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "io/file_version.h"
#include "io/json_text.h"
#include "io/readers.h"

char *join_path(const char *folder, const char *name) __attribute__((returns_nonnull));

/* What follows the last slash, or all of it. */
const char *last_name(const char *path);

/* With its links followed. NULL, with errno, if it leads nowhere. */
char *real_path(const char *path);

/* Whether `folder` has an entry of that name, be it only a broken link. */
bool has_entry(const char *folder, const char *name);

/* The names but . and .., in order, and then NULL. */
const char **list_folder(const char *path);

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

typedef struct input_file {
    const char *path;
    int fd;
    file_version version; /* when it was opened */
} input_file;

/* It must be a regular file, so this never waits as for a pipe. */
const input_file *open_input(const char *path);

/* Any thread may call this. */
void read_input(const input_file *file, int64_t offset, void *bytes, int64_t count);

/* The JSON in a file that may be missing or broken, in which case it is NULL. */
json_object *peek_json(const char *folder, const char *name);

#endif
