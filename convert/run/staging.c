#include "run/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/files.h"
#include "run/destination.h"

/* -1 if the folder has just been removed. */
static int open_lock_file(const char *path) {
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0 && errno != ENOENT) fail_to_write(path);
    return fd;
}

/* A run that is ending removes the folder, so this may take a second try. */
static void lock_folder(staging *place, const request *given, readers allowed) {
    for (;; close(place->lock), place->lock = -1) {
        make_folder(place->folder, allowed);
        if ((place->lock = open_lock_file(place->lock_path)) < 0) continue;
        if (!try_lock(place->lock, given->parts ? LOCK_SH : LOCK_EX))
            refuse("another run is writing %s", given->output);
        if (is_open_as(place->lock, place->lock_path)) return;
    }
}

/* A signal ends the wait, and may mean that the caller wants to stop. */
static void lock_job(const staging *place, progress *made) {
    while (flock(place->job, LOCK_EX) != 0 && errno == EINTR) tell_progress(made);
}

/* Parts that differ would each wait for the other's shards, and none would complete OUT. A run on
 * its own needs no one else's, so it takes the folder over. */
static void join_job(staging *place, const request *given, progress *made) {
    char ours[64] = "", found[sizeof ours] = "";
    if (given->parts)
        snprintf(ours, sizeof ours, "%016" PRIx64 " in %d parts\n", place->fingerprint,
                 given->parts);
    if ((place->job = open_lock_file(place->job_path)) < 0) fail_to_write(place->job_path);
    lock_job(place, made);
    if (given->parts && read(place->job, found, sizeof found - 1) > 0 && strcmp(ours, found) != 0)
        refuse("the other parts of %s were run with other options, another number of parts or "
               "another version of the input; give all the same, or delete %s to start again",
               given->output, place->folder);
    if (pwrite(place->job, ours, strlen(ours), 0) < 0 ||
        ftruncate(place->job, (off_t)strlen(ours)) != 0)
        fail_to_write(place->job_path);
    flock(place->job, LOCK_UN);
}

/* Closing alone would leave the lock with any child that the caller has forked meanwhile. */
static void unlock_and_close(int fd) {
    if (fd < 0) return;
    flock(fd, LOCK_UN);
    close(fd);
}

/* On NFS and FUSE a file that is unlinked while open stays in its folder under another name, until
 * a moment after its last close. Another part may have it open, and then that part removes the
 * folder. */
static void close_and_remove_if_empty(const staging *place) {
    enum { TRIES = 20, PAUSE_MICROSECONDS = 5000 };
    unlock_and_close(place->lock), unlock_and_close(place->job);
    for (int i = 0; i < TRIES && access(place->lock_path, F_OK) != 0; i++) {
        if (rmdir(place->folder) == 0 || errno == ENOENT) return;
        usleep(PAUSE_MICROSECONDS);
    }
}

/* The lock goes last, since another run may come in as soon as it is gone. */
static void remove_locks(const staging *place) {
    unlink(place->job_path);
    unlink(place->lock_path);
}

/* rmdir leaves a folder that has a finished shard. */
static void close_staging(void *resource) {
    staging *place = resource;
    const bool is_ours = place->is_alone && is_open_as(place->lock, place->lock_path);
    if (is_ours && rmdir(place->model) == 0) remove_locks(place);
    close_and_remove_if_empty(place);
    free(place);
}

const staging *open_staging(const conversion *run, uint64_t fingerprint) {
    char *out = locate_folder_destination(run), *folder = format_text("%s" STAGING_SUFFIX, out);
    const staging paths = {
        .out = out,
        .folder = folder,
        .model = join_path(folder, "model"),
        .old = join_path(folder, "old"),
        .lock_path = join_path(folder, "lock"),
        .job_path = join_path(folder, "job"),
        .lock = -1,
        .job = -1,
        .fingerprint = fingerprint,
    };
    check_folder_destination(run, out);
    staging *place = require_memory(malloc(sizeof *place));
    *place = paths;
    own(place, close_staging);

    const readers allowed = common_readers(readers_of(run->input.path), readers_of(out));
    lock_folder(place, run->given, allowed);
    join_job(place, run->given, run->progress);
    /* Another part may be about to use it, or be between the renames. */
    place->is_alone = !run->given->parts;
    if (place->is_alone && has_entry(folder, "model")) rename(place->old, out);
    make_folder(place->model, allowed);
    check_folder_destination(run, out); /* the run that had the lock may have written it */
    return place;
}

bool begin_completion(const staging *place, progress *made) {
    lock_job(place, made); /* where there are no locks, two parts must not end at once */
    return is_open_as(place->lock, place->lock_path);
}

/* OUT is whole by now, so what cannot be removed is no failure. */
static void remove_records(const staging *place, conversion *run) {
    for (const char **name = list_folder(place->folder); *name; name++) {
        const char *path = join_path(place->folder, *name);
        if (strcmp(path, place->lock_path) != 0 && strcmp(path, place->job_path) != 0 &&
            !remove_tree(path))
            add_warning(run, format_text("cannot remove %s: %s", path, strerror(errno)));
    }
    remove_locks(place);
}

void publish_staging(const staging *place, conversion *run) {
    sync_folder(place->model);
    const bool replaces = check_folder_destination(run, place->out);
    if (replaces && (!remove_tree(place->old) || rename(place->out, place->old) != 0))
        fail_to_write(run->given->output);
    if (rename(place->model, place->out) != 0) {
        const int cause = errno;
        if (replaces) rename(place->old, place->out);
        fail_because(cause, "cannot write %s: %s", run->given->output, strerror(cause));
    }
    sync_parent(place->out);
    remove_records(place, run);
}
