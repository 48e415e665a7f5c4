/* Tells whether a path still leads to the bytes that it did. */
#ifndef MXKIT_CONVERT_FILE_VERSION_H
#define MXKIT_CONVERT_FILE_VERSION_H

#include <stdint.h>
#include <sys/stat.h>

/* A copy can have the size and modification time of its original, but not its inode, and no
 * program can set the change time. The device is left out, since machines that share a file system
 * number it differently. There is no padding, so the struct can be hashed. */
typedef struct file_version {
    int64_t inode, bytes;
    int64_t modified[2], changed[2]; /* seconds and nanoseconds */
} file_version;

file_version version_of(const struct stat *status);

/* Fails unless `path` leads to that version. */
void require_version(const char *path, const file_version *expected);

#endif
