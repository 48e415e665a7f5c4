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
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0666);
    if (fd < 0 && errno != ENOENT) fail_to_write(path);
    return fd;
}

/* A run that is ending removes the folder, so this may take a second try. */
static void lock_folder(staging *place, const options *given, readers allowed) {
    for (;; close(place->lock)) {
        make_folder(place->folder, allowed);
        if ((place->lock = open_lock_file(place->lock_path)) < 0) continue;
        if (!try_lock(place->lock, given->parts ? LOCK_SH : LOCK_EX))
            fatal("another run is writing %s", given->output);
        if (is_open_as(place->lock, place->lock_path)) return;
    }
}

/* Parts that differ would each wait for the other's shards, and none would complete OUT. A run on
 * its own needs no one else's, so it takes the folder over. */
static void join_job(staging *place, const options *given) {
    char own[64] = "", found[sizeof own] = "";
    if (given->parts)
        snprintf(own, sizeof own, "%016" PRIx64 " in %d parts\n", place->fingerprint, given->parts);
    if ((place->job = open_lock_file(place->job_path)) < 0) fail_to_write(place->job_path);
    flock(place->job, LOCK_EX);
    if (given->parts && read(place->job, found, sizeof found - 1) > 0 && strcmp(own, found) != 0)
        fatal("the other parts of %s were run with other options, another number of parts or "
              "another version of the input; give all the same, or delete %s to start again",
              given->output, place->folder);
    if (pwrite(place->job, own, strlen(own), 0) < 0 ||
        ftruncate(place->job, (off_t)strlen(own)) != 0)
        fail_to_write(place->job_path);
    flock(place->job, LOCK_UN);
}

/* On NFS and FUSE a file that is unlinked while open stays in its folder under another name, until
 * a moment after its last close. Another part may have it open, and then that part removes the
 * folder. */
static void close_and_remove_if_empty(const staging *place) {
    enum { TRIES = 20, PAUSE_MICROSECONDS = 5000 };
    close(place->lock), close(place->job);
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

static const staging *to_tidy;

/* rmdir leaves a folder that has a finished shard. */
static void remove_if_unused(void) {
    if (!to_tidy || rmdir(to_tidy->model) != 0) return;
    remove_locks(to_tidy);
    close_and_remove_if_empty(to_tidy);
}

void open_staging(staging *place, const conversion *run, uint64_t fingerprint) {
    *place =
        (staging){.out = locate_folder_destination(run), .job = -1, .fingerprint = fingerprint};
    place->folder = format_text("%s" STAGING_SUFFIX, place->out);
    place->model = join_path(place->folder, "model");
    place->old = join_path(place->folder, "old");
    place->lock_path = join_path(place->folder, "lock");
    place->job_path = join_path(place->folder, "job");
    check_folder_destination(run, place->out);

    const readers allowed = common_readers(readers_of(run->input.path), readers_of(place->out));
    lock_folder(place, run->given, allowed);
    join_job(place, run->given);
    if (!run->given->parts) { /* another part may be about to use it, or be between the renames */
        if (has_entry(place->folder, "model")) rename(place->old, place->out);
        to_tidy = place;
        atexit(remove_if_unused);
    }
    make_folder(place->model, allowed);
    check_folder_destination(run, place->out); /* the run that had the lock may have written it */
}

bool begin_completion(const staging *place) {
    flock(place->job, LOCK_EX); /* where there are no locks, two parts must not end at once */
    return is_open_as(place->lock, place->lock_path);
}

/* OUT is whole by now, so what cannot be removed is no failure. */
static void remove_records(const staging *place, conversion *run) {
    struct dirent **entries;
    const int count = list_folder(place->folder, &entries);
    for (int i = 0; i < count; i++) {
        char *path = join_path(place->folder, entries[i]->d_name);
        if (strcmp(path, place->lock_path) != 0 && strcmp(path, place->job_path) != 0 &&
            !remove_tree(path))
            warn(run, "cannot remove %s: %s", path, strerror(errno));
        free(path);
    }
    free_entries(entries, count);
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
        fatal("cannot write %s: %s", run->given->output, strerror(cause));
    }
    sync_parent(place->out);
    remove_records(place, run);
}

void close_staging(staging *place) {
    to_tidy = NULL;
    close_and_remove_if_empty(place);
    free(place->out), free(place->folder), free(place->model), free(place->old);
    free(place->lock_path), free(place->job_path);
}
