#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
#include "io/files.h"
#include "io/hash.h"
#include "messages.h"

enum { WRITEBACK_BYTES = 8 * 1024 * 1024 };

static char final_path[PATH_MAX], temporary_path[PATH_MAX];
static int fd = -1;
static _Atomic uint64_t byte_sum;
static _Atomic int64_t bytes_written;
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

static void set_path(char path[PATH_MAX], const char *text, const char *more) {
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s%s", text, more) >= PATH_MAX) fail_to_write(text);
}

static void name_temporary(const char *path) {
    char folder[PATH_MAX], for_name[PATH_MAX], ending[32];
    set_path(folder, path, "");
    set_path(for_name, path, "");
    const char *name = basename(for_name);
    snprintf(ending, sizeof ending, "/mxkit-partial-%016" PRIx64,
             add_to_hash(HASH_START, name, strlen(name)));
    set_path(temporary_path, dirname(folder), ending);
}

/* A file that a killed run left is removed and not reused, since anyone may have it open. */
static void create_locked(void) {
    for (;; close(fd)) {
        fd = open(temporary_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        const bool is_new = fd >= 0;
        if (!is_new && errno != EEXIST) fail_to_write(final_path);
        if (!is_new && (fd = open(temporary_path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK)) < 0) {
            if (errno == ENOENT) continue;
            fail_to_write(temporary_path);
        }
        if (!try_lock(fd, LOCK_EX)) fatal("another run is writing %s", final_path);
        if (!is_open_as(fd, temporary_path)) continue;
        if (is_new) return;
        if (unlink(temporary_path) != 0) fail_to_write(temporary_path);
    }
}

void output_open(const char *path, const char *temporary, int64_t bytes, readers allowed) {
    set_path(final_path, path, "");
    if (temporary)
        set_path(temporary_path, temporary, "");
    else
        name_temporary(path);
    clean_up_on_any_end();
    create_locked();
    unfinished = true;
    const mode_t mask = umask(0);
    umask(mask);
    limit_readers(temporary_path, 0666 & ~mask, allowed);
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
    /* The disk works while the rest is converted, so that little is left to wait for. */
    const int64_t before = atomic_fetch_add(&bytes_written, count);
    if (before / WRITEBACK_BYTES != (before + count) / WRITEBACK_BYTES) mxk_start_writeback(fd);
}

uint64_t output_commit(void) {
    /* Closing is what reports a late error, and the copy keeps the lock until the rename. */
    const int locked = dup(fd);
    if (!mxk_sync_file(fd) || close(fd) != 0 || rename(temporary_path, final_path) != 0)
        fail_to_write(final_path);
    unfinished = false;
    close(locked);
    return atomic_exchange(&byte_sum, 0);
}

void write_text_file(const char *path, const char *text, readers allowed) {
    const int64_t length = (int64_t)strlen(text);
    output_open(path, NULL, length + 1, allowed);
    output_write(0, text, length);
    output_write(length, "\n", 1);
    output_commit();
}
