#include "io/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/platform.h"

char *join_path(const char *folder, const char *name) {
    return format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
}

const char *last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *real_path(const char *path) {
    char *real = realpath(path, NULL);
    return real ? own(real, free) : NULL;
}

bool has_entry(const char *folder, const char *name) {
    struct stat status;
    return lstat(join_path(folder, name), &status) == 0;
}

static void close_folder(void *folder) { closedir(folder); }

const char **list_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) fail_because(errno, "cannot list %s: %s", path, strerror(errno));
    own(folder, close_folder);
    json_object *found = new_array();
    for (const struct dirent *entry; errno = 0, entry = readdir(folder);)
        if (!is_listed(entry->d_name, " . .. ")) append_text(found, entry->d_name);
    if (errno) fail_because(errno, "cannot list %s: %s", path, strerror(errno));
    release(folder);
    const size_t count = json_object_array_length(found);
    const char **names = new_memory(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = text_at(found, i);
    qsort(names, count, sizeof *names, by_text);
    return names;
}

bool is_within(const char *path, const char *folder) {
    const char *real = real_path(path);
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return real && strncmp(real, folder, length) == 0 && (!real[length] || real[length] == '/');
}

void fail_to_write(const char *path) {
    fail_because(errno, "cannot write %s: %s", path, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path) != 0 && errno != ENOENT;
}

bool remove_tree(const char *path) {
    enum { OPEN_FOLDERS = 16 };
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT;
}

void make_folder(const char *path, readers allowed) {
    if (mkdir(path, 0777) != 0 && errno != EEXIST) fail_to_write(path);
    struct stat status;
    if (lstat(path, &status) != 0) return; /* another run has removed it; the next step will see */
    if (!S_ISDIR(status.st_mode)) refuse("%s is in the way, and is not a folder", path);
    limit_readers(path, status.st_mode & 07777, allowed);
}

void sync_folder(const char *path) {
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES) return; /* a folder that may be written, but not read */
    if (fd < 0) fail_to_write(path);
    const int cause = mxk_sync_file(fd) ? 0 : errno;
    close(fd);
    errno = cause;
    if (cause) fail_to_write(path);
}

void sync_parent(const char *path) { sync_folder(dirname(format_text("%s", path))); }

bool try_lock(int fd, int kind) { return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool is_open_as(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static void close_input(void *resource) {
    input_file *file = resource;
    if (file->fd >= 0) close(file->fd);
    free(file);
}

const input_file *open_input(const char *path) {
    input_file *file = require_memory(malloc(sizeof *file));
    *file = (input_file){.path = path, .fd = -1};
    own(file, close_input);
    struct stat status;
    file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 && errno == EMFILE)
        fail_because(errno, "%s: %s; every shard stays open, so raise `ulimit -n`", path,
                     strerror(errno));
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        fail_because(errno, "%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode)) refuse("%s: not a regular file", path);
    file->version = version_of(&status);
    return file;
}

void read_input(const input_file *file, int64_t offset, void *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t got =
            pread(file->fd, (char *)bytes + done, (size_t)(count - done), offset + done);
        if (got == 0) refuse("%s: truncated while being read", file->path);
        if (got < 0 && errno != EINTR) fail_because(errno, "%s: %s", file->path, strerror(errno));
        if (got > 0) done += got;
    }
}

json_object *peek_json(const char *folder, const char *name) {
    char *path = join_path(folder, name), mark[3];
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return NULL;
    if (read(fd, mark, sizeof mark) != sizeof mark || memcmp(mark, UTF8_MARK, sizeof mark) != 0)
        lseek(fd, 0, SEEK_SET);
    struct stat status;
    json_object *found =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= JSON_MAX_BYTES
            ? json_object_from_fd(fd)
            : NULL;
    close(fd);
    return own_json(found);
}
