#include "io/files.h"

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
#include "messages.h"

char *join_path(const char *folder, const char *name) {
    return format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *ending) {
    const size_t length = strlen(text), count = strlen(ending);
    return length >= count && strcmp(text + length - count, ending) == 0;
}

bool has_entry(const char *folder, const char *name) {
    char *path = join_path(folder, name);
    struct stat status;
    const bool found = lstat(path, &status) == 0;
    free(path);
    return found;
}

static int is_own_entry(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

int list_folder(const char *path, struct dirent ***entries) {
    const int count = scandir(path, entries, is_own_entry, alphasort);
    if (count < 0) fatal("cannot list %s: %s", path, strerror(errno));
    return count;
}

void free_entries(struct dirent **entries, int count) {
    while (count > 0) free(entries[--count]);
    free(entries);
}

bool is_within(const char *path, const char *folder) {
    char *real = realpath(path, NULL);
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    const bool within =
        real && strncmp(real, folder, length) == 0 && (!real[length] || real[length] == '/');
    free(real);
    return within;
}

void fail_to_write(const char *path) { fatal("cannot write %s: %s", path, strerror(errno)); }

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
    if (!S_ISDIR(status.st_mode)) fatal("%s is in the way, and is not a folder", path);
    limit_readers(path, status.st_mode & 07777, allowed);
}

void sync_folder(const char *path) {
    const int fd = open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0 && errno == EACCES) return; /* a folder that may be written, but not read */
    if (fd < 0 || !mxk_sync_file(fd)) fail_to_write(path);
    close(fd);
}

void sync_parent(const char *path) {
    char *copy = format_text("%s", path);
    sync_folder(dirname(copy));
    free(copy);
}

bool try_lock(int fd, int kind) { return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool is_open_as(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

int open_regular(const char *path, struct stat *status) {
    const int fd = open(path, O_RDONLY | O_NONBLOCK);
    const bool opened = fd >= 0 && fstat(fd, status) == 0;
    if (opened && S_ISREG(status->st_mode)) return fd;
    complain("%s: %s", path, opened ? "not a regular file" : strerror(errno));
    if (fd >= 0) close(fd);
    return -1;
}

bool read_fully(int fd, const char *path, int64_t offset, void *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t got = pread(fd, (char *)bytes + done, (size_t)(count - done), offset + done);
        if (got <= 0) {
            complain("%s: %s", path, got ? strerror(errno) : "truncated while being read");
            return false;
        }
        done += got;
    }
    return true;
}

json_object *peek_json(const char *folder, const char *name) {
    char *path = join_path(folder, name), mark[3];
    const int fd = open(path, O_RDONLY | O_NONBLOCK);
    free(path);
    if (fd < 0) return NULL;
    if (read(fd, mark, sizeof mark) != sizeof mark || memcmp(mark, UTF8_MARK, sizeof mark) != 0)
        lseek(fd, 0, SEEK_SET);
    struct stat status;
    json_object *found =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= JSON_MAX_BYTES
            ? json_object_from_fd(fd)
            : NULL;
    close(fd);
    return found;
}
