#include "output_file.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

static const char *final_path;
static char *temporary_path;
static bool may_replace;
static int fd = -1;
static volatile sig_atomic_t unfinished;

static void remove_unfinished(void) {
    if (unfinished) unlink(temporary_path);
}

static void on_signal(int number) {
    remove_unfinished();
    signal(number, SIG_DFL);
    raise(number);
}

static void clean_up_on_any_end(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], on_signal) == SIG_IGN) signal(endings[i], SIG_IGN); /* nohup */
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is a write error, with a message */
    atexit(remove_unfinished);
}

static _Noreturn void fail_to_write(void) {
    fatal("cannot write %s: %s", final_path, strerror(errno));
}

static void check_destination(int input_fd) {
    struct stat there, input;
    if (lstat(final_path, &there) != 0) {
        if (errno != ENOENT || !*final_path) fail_to_write();
        return;
    }
    if (stat(final_path, &there) == 0) {
        if (!S_ISREG(there.st_mode)) fatal("%s exists, and is not a regular file", final_path);
        if (fstat(input_fd, &input) == 0 && input.st_dev == there.st_dev &&
            input.st_ino == there.st_ino)
            fatal("%s is the input; the output needs another name", final_path);
    }
    if (!may_replace) fatal("%s exists; --force replaces it", final_path);
}

void output_open(const char *path, bool replace, int input_fd) {
    final_path = path;
    may_replace = replace;
    check_destination(input_fd);
    clean_up_on_any_end();

    char *folder = format_text("%s", path);
    temporary_path = format_text("%s/mxkit-partial-XXXXXX", dirname(folder));
    free(folder);
    fd = mkstemp(temporary_path);
    if (fd < 0) fail_to_write();
    unfinished = true;

    /* mkstemp's files are private. Some file systems have no modes, so a failure is no error. */
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
}

void output_write(int64_t offset, const void *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t written =
            pwrite(fd, (const char *)bytes + done, (size_t)(count - done), offset + done);
        if (written < 0) fail_to_write();
        done += written;
    }
}

void output_commit(void) {
    if (fsync(fd) != 0 || close(fd) != 0) fail_to_write();
    check_destination(-1); /* it may have appeared meanwhile */
    if (rename(temporary_path, final_path) != 0) fail_to_write();
    unfinished = false;
}
