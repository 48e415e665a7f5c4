/* Who may read a file besides its owner, so that what is made from it has no more readers. */
#ifndef MXKIT_CONVERT_READERS_H
#define MXKIT_CONVERT_READERS_H

#include <stdbool.h>
#include <sys/stat.h>

typedef struct readers {
    bool group, others;
    gid_t group_id;
} readers;

#define ANY_READER ((readers){.group = true, .others = true})

/* Of the file or folder that `path` leads to. Anyone, if there is none. */
readers readers_of(const char *path);

/* Those who are in both. */
readers common_readers(readers a, readers b);

/* Gives `path`, which this run has made, the bits of `mode` but none for anyone else. */
void limit_readers(const char *path, mode_t mode, readers allowed);

#endif
