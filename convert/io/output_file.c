#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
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

enum { WRITEBACK_BYTES = 8 * 1024 * 1024 };

struct output_file {
    const char *path, *temporary;
    int fd;
    bool is_unfinished; /* and the temporary file is this run's */
    _Atomic uint64_t byte_sum;
    _Atomic int64_t bytes_written;
};

static void close_if_open(output_file *file) {
    if (file->is_unfinished) unlink(file->temporary);
    if (file->fd >= 0) close(file->fd);
    file->is_unfinished = false;
    file->fd = -1;
}

static void discard(void *file) {
    close_if_open(file);
    free(file);
}

static const char *name_temporary(const char *path) {
    const uint64_t hash = hash_of_text(basename(format_text("%s", path)));
    return format_text("%s/mxkit-partial-%016" PRIx64, dirname(format_text("%s", path)), hash);
}

/* A file that a killed run left is removed and not reused, since anyone may have it open. */
static void create_locked(output_file *file, mode_t mode) {
    const char *name = file->temporary;
    while (!file->is_unfinished) {
        close_if_open(file);
        file->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        const bool is_new = file->fd >= 0;
        if (!is_new && errno != EEXIST) fail_to_write(file->path);
        if (!is_new &&
            (file->fd = open(name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0) {
            if (errno == ENOENT) continue;
            fail_to_write(name);
        }
        if (!try_lock(file->fd, LOCK_EX)) refuse("another run is writing %s", file->path);
        if (!is_open_as(file->fd, name)) continue;
        if (!is_new && unlink(name) != 0) fail_to_write(name);
        file->is_unfinished = is_new;
    }
}

/* No call reads the umask without changing it for every thread, so the first, empty file is there
 * to show the usual mode. The real one is never open to more readers than it ends with. */
static void recreate_for(output_file *file, readers allowed) {
    struct stat usual;
    if (fstat(file->fd, &usual) != 0) fail_to_write(file->path);
    close_if_open(file);
    create_locked(file, 0600);
    limit_readers(file->temporary, usual.st_mode & 0666, allowed);
}

output_file *output_open(const char *path, const char *temporary, int64_t bytes, readers allowed) {
    if (!temporary) temporary = name_temporary(path);
    output_file *file = require_memory(malloc(sizeof *file));
    *file = (output_file){.path = path, .temporary = temporary, .fd = -1};
    own(file, discard);
    create_locked(file, 0666);
    if (!allowed.group || !allowed.others) recreate_for(file, allowed);
    /* This finds a full disk at once, and makes the writes cheaper. */
    if (bytes && !mxk_reserve_file(file->fd, bytes)) fail_to_write(path);
    return file;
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

void output_write(output_file *file, int64_t offset, const void *bytes, int64_t count) {
    file->byte_sum += sum_of_bytes(bytes, count);
    for (int64_t done = 0; done < count;) {
        const ssize_t written =
            pwrite(file->fd, (const char *)bytes + done, (size_t)(count - done), offset + done);
        if (written < 0 && errno != EINTR) fail_to_write(file->path);
        if (written > 0) done += written;
    }
    /* The disk works while the rest is converted, so that little is left to wait for. */
    const int64_t before = atomic_fetch_add(&file->bytes_written, count);
    if (before / WRITEBACK_BYTES != (before + count) / WRITEBACK_BYTES)
        mxk_start_writeback(file->fd);
}

uint64_t output_commit(output_file *file) {
    /* Any close reports a late error, and closing a copy keeps the lock until the rename. */
    if (!mxk_sync_file(file->fd)) fail_to_write(file->path);
    const int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0 || rename(file->temporary, file->path) != 0)
        fail_to_write(file->path);
    file->is_unfinished = false;
    const uint64_t sum = file->byte_sum;
    release(file);
    return sum;
}

static void append_to_file(void *state, const char *text, size_t length) {
    output_file *file = state;
    output_write(file, file->bytes_written, text, (int64_t)length);
}

void write_json_file(const char *path, json_object *object, const json_stream *member,
                     readers allowed) {
    output_file *file = output_open(path, NULL, 0, allowed);
    if (member) {
        stream_json(object, member, append_to_file, file);
    } else {
        const char *text = indented_json(object);
        append_to_file(file, text, strlen(text));
    }
    append_to_file(file, "\n", 1);
    output_commit(file);
}
