/* Preloaded into the command, it lets a test see and steer the calls that make files last, appear
 * or go. Each is a line such as "rename FROM TO", "fsync PATH" or "remove PATH".
 *
 *   FILE_CALLS_LOG=PATH    appends each line to that file
 *   FILE_CALLS_STOP=GLOB   the process stops itself before the first call whose line matches
 *   FILE_CALLS_NFS=1       as on NFS, a file that is removed while open stays in its folder, under
 *                          another name, until it is closed
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 32 };
static char renamed[MOST_FILES][PATH_MAX + 16]; /* by descriptor */

static void announce(const char *call, const char *path, const char *other) {
    static bool has_stopped;
    char line[2 * PATH_MAX + 16];
    snprintf(line, sizeof line, "%s %s%s%s", call, path, other ? " " : "", other ? other : "");
    const char *log = getenv("FILE_CALLS_LOG"), *stop = getenv("FILE_CALLS_STOP");
    FILE *file = log ? fopen(log, "a") : NULL;
    if (file) fprintf(file, "%s\n", line), fclose(file);
    if (stop && !has_stopped && fnmatch(stop, line, 0) == 0) has_stopped = true, raise(SIGSTOP);
}

static bool hide_if_open(const char *path) {
    struct stat named, opened;
    if (!getenv("FILE_CALLS_NFS") || lstat(path, &named) != 0 || !S_ISREG(named.st_mode))
        return false;
    for (int fd = 0; fd < MOST_FILES; fd++) {
        if (fstat(fd, &opened) != 0 || opened.st_dev != named.st_dev ||
            opened.st_ino != named.st_ino)
            continue;
        snprintf(renamed[fd], sizeof renamed[fd], "%s.nfs", path);
        return renameat(AT_FDCWD, path, AT_FDCWD, renamed[fd]) == 0;
    }
    return false;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
int fsync(int fd) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0) announce("fsync", path, NULL);
    return (int)syscall(SYS_fsync, fd);
}

int rename(const char *from, const char *to) {
    announce("rename", from, to);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path) {
    announce("remove", path, NULL);
    return hide_if_open(path) ? 0 : unlinkat(AT_FDCWD, path, 0);
}

int remove(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) ? rmdir(path) : unlink(path);
}

int close(int fd) {
    const int result = (int)syscall(SYS_close, fd);
    if (fd >= 0 && fd < MOST_FILES && *renamed[fd]) {
        unlinkat(AT_FDCWD, renamed[fd], 0);
        *renamed[fd] = '\0';
    }
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
