#include "output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/platform.h"
#include "report.h"

static char final_path[PATH_MAX], temporary_path[PATH_MAX];
static int fd = -1;
static _Atomic uint64_t byte_sum;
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
    static bool arranged;
    if (arranged) return;
    arranged = true;
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], on_signal) == SIG_IGN) signal(endings[i], SIG_IGN); /* nohup */
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is a write error, with a message */
    atexit(remove_unfinished);
}

static _Noreturn void fail_to_write(const char *path) {
    fatal("cannot write %s: %s", path, strerror(errno));
}

void output_check(const char *path, bool replace, int input_fd) {
    struct stat there, input;
    if (lstat(path, &there) != 0) {
        if (errno != ENOENT || !*path) fail_to_write(path);
        return;
    }
    if (stat(path, &there) == 0) {
        if (!S_ISREG(there.st_mode)) fatal("%s exists, and is not a regular file", path);
        if (fstat(input_fd, &input) == 0 && input.st_dev == there.st_dev &&
            input.st_ino == there.st_ino)
            fatal("%s is the input; the output needs another name", path);
    }
    if (!replace) fatal("%s exists; --force replaces it", path);
}

static void set_path(char path[PATH_MAX], const char *text, const char *more) {
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s%s", text, more) >= PATH_MAX) fail_to_write(text);
}

static void open_beside(const char *path) {
    char folder[PATH_MAX];
    set_path(folder, path, "");
    set_path(temporary_path, dirname(folder), "/mxkit-partial-XXXXXX");
    if ((fd = mkstemp(temporary_path)) < 0) fail_to_write(path);
    unfinished = true;
    /* mkstemp's files are private. Some file systems have no modes, so a failure is no error. */
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
}

/* What a killed run left under this name is overwritten, so that it wastes no space. */
static void open_locked(const char *temporary) {
    set_path(temporary_path, temporary, "");
    if ((fd = open(temporary, O_WRONLY | O_CREAT | O_NOFOLLOW, 0666)) < 0)
        fail_to_write(final_path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fatal("another run is writing %s", final_path);
    unfinished = true;
    if (lseek(fd, 0, SEEK_END) > 0 && ftruncate(fd, 0) != 0) fail_to_write(final_path);
}

void output_open(const char *path, const char *temporary, int64_t bytes) {
    set_path(final_path, path, "");
    clean_up_on_any_end();
    if (temporary)
        open_locked(temporary);
    else
        open_beside(path);
    /* This finds a full disk at once, and makes the writes cheaper. */
    if (!mxk_reserve_file(fd, bytes)) fail_to_write(path);
}

uint64_t sum_of_bytes(const void *bytes, int64_t count) {
    enum { LANES = 64, RUN = 256 * LANES }; /* so that 16 bits hold each lane's sum */
    const uint8_t *next = bytes;
    uint64_t sum = 0;
    for (; count >= RUN; count -= RUN) {
        uint16_t lanes[LANES] = {0};
        for (const uint8_t *end = next + RUN; next < end; next += LANES)
            for (int i = 0; i < LANES; i++) lanes[i] = (uint16_t)(lanes[i] + next[i]);
        for (int i = 0; i < LANES; i++) sum += lanes[i];
    }
    while (count-- > 0) sum += *next++;
    return sum;
}

void output_write(int64_t offset, const void *bytes, int64_t count) {
    byte_sum += sum_of_bytes(bytes, count);
    for (int64_t done = 0; done < count;) {
        const ssize_t written =
            pwrite(fd, (const char *)bytes + done, (size_t)(count - done), offset + done);
        if (written < 0) fail_to_write(final_path);
        done += written;
    }
}

uint64_t output_commit(bool flush) {
    /* Closing is what reports a late error, and the copy keeps the lock until the rename. */
    const int locked = dup(fd);
    if (((flush || access(final_path, F_OK) == 0) && fsync(fd) != 0) || close(fd) != 0 ||
        rename(temporary_path, final_path) != 0)
        fail_to_write(final_path);
    unfinished = false;
    close(locked);
    return atomic_exchange(&byte_sum, 0);
}

void write_text_file(const char *path, const char *text) {
    const int64_t length = (int64_t)strlen(text);
    output_open(path, NULL, length + 1);
    output_write(0, text, length);
    output_write(length, "\n", 1);
    output_commit(false);
}
