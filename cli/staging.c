#include "staging.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "files.h"

/* It need not exist, but its parent must. */
static char *real_path_of(const char *path) {
    char *real = realpath(path, NULL);
    if (real) return real;
    const int cause = errno;
    struct stat link;
    if (cause != ENOENT || !*path || lstat(path, &link) == 0)
        fatal("cannot write %s: %s", path, strerror(cause));
    char *for_parent = format_text("%s", path), *for_name = format_text("%s", path);
    char *parent = realpath(dirname(for_parent), NULL);
    if (!parent) fatal("cannot write %s: %s", path, strerror(errno));
    real = join_path(parent, basename(for_name));
    free(parent), free(for_parent), free(for_name);
    return real;
}

static void require_outside(const staging *place, const options *given, const char *input) {
    if (is_within(input, place->out) || is_within(input, place->folder))
        fatal("%s is the input, or holds %s; the output needs another name", given->output, input);
}

/* Each file counts, since a link may lead out of the input's folder. */
static void require_apart(const staging *place, const conversion *run, const side_files *others) {
    const model *input = &run->input;
    char *real = real_path_of(input->path), *parent = format_text("%s", place->out);
    require_outside(place, run->given, input->path);
    if (is_within(dirname(parent), real))
        fatal("%s is inside the input, which is never written to", run->given->output);
    free(real), free(parent);
    for (int i = 0; i < input->shard_count; i++)
        require_outside(place, run->given, input->shards[i].path);
    const size_t count = json_object_array_length(others->copied);
    for (size_t i = 0; i < count + 2; i++) {
        char *path = join_path(input->path, i < count    ? text_at(others->copied, i)
                                            : i == count ? CONFIG_FILE
                                                         : INDEX_FILE);
        require_outside(place, run->given, path);
        free(path);
    }
}

/* Returns whether OUT has anything in it to replace. */
static bool check_destination(const staging *place, const options *given) {
    struct stat there, parent;
    if (stat(place->out, &there) != 0) return false;
    if (!S_ISDIR(there.st_mode)) fatal("%s exists, and is not a folder", given->output);
    char *above = join_path(place->out, "..");
    const bool is_mounted = stat(above, &parent) == 0 && parent.st_dev != there.st_dev;
    free(above);
    if (is_mounted || is_within(".", place->out))
        fatal("%s %s, so it cannot be replaced; name a new folder inside it", given->output,
              is_mounted ? "is a mount point" : "holds the current folder");
    struct dirent **entries;
    const int count = list_folder(place->out, &entries);
    free_entries(entries, count);
    if (count > 0 && !given->force) fatal("%s exists; --force replaces it", given->output);
    return count > 0;
}

staging place_staging(const conversion *run, const side_files *others) {
    staging place = {.out = real_path_of(run->given->output), .lock = -1};
    place.folder = format_text("%s.mxkit-partial", place.out);
    place.model = join_path(place.folder, "model");
    require_apart(&place, run, others);
    return place;
}

static const staging *to_tidy;

/* rmdir leaves a folder that has a finished shard. */
static void remove_if_unused(void) {
    if (!to_tidy || rmdir(to_tidy->model) != 0) return;
    char *lock = join_path(to_tidy->folder, "lock");
    unlink(lock);
    free(lock);
    rmdir(to_tidy->folder);
}

void open_staging(staging *place, const options *given) {
    place->replaces = check_destination(place, given);
    make_folder(place->folder);
    struct stat own;
    if (lstat(place->folder, &own) != 0 || !S_ISDIR(own.st_mode))
        fatal("%s is in the way, and is not a folder", place->folder);
    make_folder(place->model);
    char *lock = join_path(place->folder, "lock");
    if ((place->lock = open(lock, O_RDWR | O_CREAT | O_NOFOLLOW, 0666)) < 0)
        fatal("cannot write %s: %s", lock, strerror(errno));
    free(lock);
    if (given->parts) return; /* another part may be about to use it */
    to_tidy = place;
    atexit(remove_if_unused);
}

bool lock_staging(const staging *place) {
    flock(place->lock, LOCK_EX); /* where there are no locks, two parts must not end at once */
    return has_entry(place->folder, "model");
}

void publish_staging(const staging *place, const options *given) {
    char *old = join_path(place->folder, "old");
    const bool replaces = check_destination(place, given); /* it may have appeared meanwhile */
    if (replaces) remove_tree(old);
    if ((replaces && rename(place->out, old) != 0) || rename(place->model, place->out) != 0) {
        const int cause = errno;
        rename(old, place->out);
        fatal("cannot write %s: %s", given->output, strerror(cause));
    }
    free(old);
    remove_tree(place->folder);
}

void close_staging(staging *place) {
    to_tidy = NULL;
    if (place->lock >= 0) close(place->lock);
    free(place->out), free(place->folder), free(place->model);
}
