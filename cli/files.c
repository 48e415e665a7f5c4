#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

char *join_path(const char *folder, const char *name) {
    return format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    if (remove(path) != 0 && errno != ENOENT) fatal("cannot remove %s: %s", path, strerror(errno));
    return 0;
}

void remove_tree(const char *path) {
    enum { OPEN_FOLDERS = 16 };
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        fatal("cannot remove %s: %s", path, strerror(errno));
}

void make_folder(const char *path) {
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        fatal("cannot write %s: %s", path, strerror(errno));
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

json_object *read_json_file(const char *path) {
    struct stat status;
    const int fd = open_regular(path, &status);
    if (fd < 0) exit(EXIT_FAILURE);
    if (status.st_size > JSON_MAX_BYTES)
        fatal("%s is past the limit of %d bytes", path, JSON_MAX_BYTES);
    char *text = require_memory(calloc((size_t)status.st_size + 1, 1));
    json_object *object = read_fully(fd, path, 0, text, status.st_size)
                              ? parse_object(text, (int)status.st_size, path, "it")
                              : NULL;
    free(text);
    close(fd);
    if (!object) exit(EXIT_FAILURE);
    return object;
}
