#include "run/destination.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/files.h"

/* The real path of the folder that `path` is in, which must take new entries. */
static char *writable_parent(const char *path, const char *shown) {
    char *copy = format_text("%s", path), *parent = realpath(dirname(copy), NULL);
    if (!parent || access(parent, W_OK | X_OK) != 0) fail_to_write(shown);
    free(copy);
    return parent;
}

void check_file_destination(const conversion *run) {
    const char *path = run->given->output;
    struct stat there, input;
    if (lstat(path, &there) != 0) {
        if (errno != ENOENT || !*path) fail_to_write(path);
    } else if (stat(path, &there) == 0 && !S_ISREG(there.st_mode)) {
        fatal("%s exists, and is not a regular file", path);
    } else if (fstat(run->input.shards->fd, &input) == 0 && input.st_dev == there.st_dev &&
               input.st_ino == there.st_ino) {
        fatal("%s is the input; the output needs another name", path);
    } else if (!run->given->force) {
        fatal("%s exists; --force replaces it", path);
    }
    free(writable_parent(path, path));
}

/* It need not exist. */
static char *real_path_of(const char *path) {
    char *real = realpath(path, NULL);
    if (real) return real;
    const int cause = errno;
    struct stat link;
    if (cause != ENOENT || !*path || lstat(path, &link) == 0)
        fatal("cannot write %s: %s", path, strerror(cause));
    char *parent = writable_parent(path, path), *for_name = format_text("%s", path);
    real = join_path(parent, basename(for_name));
    free(parent), free(for_name);
    return real;
}

/* Each file of the input counts, since a link may lead out of its folder. */
static void require_outside(const conversion *run, const char *out, const char *name) {
    char *path = join_path(run->input.path, name), *staging = format_text("%s" STAGING_SUFFIX, out);
    if (is_within(path, out) || is_within(path, staging))
        fatal("%s is the input, or holds %s; the output needs another name", run->given->output,
              path);
    free(path), free(staging);
}

char *locate_folder_destination(const conversion *run) {
    char *out = real_path_of(run->given->output), *input = real_path_of(run->input.path);
    require_outside(run, out, "");
    char *parent = writable_parent(out, run->given->output);
    if (is_within(parent, input))
        fatal("%s is inside the input, which is never written to", run->given->output);
    free(parent), free(input);
    json_object_iter file;
    json_object_object_foreachC (run->input.files, file) require_outside(run, out, file.key);
    for (size_t i = 0; i < run->others.count; i++)
        require_outside(run, out, run->others.copied[i].path);
    return out;
}

/* The set of a folder's config, index and shards, from whatever is left of them. */
static json_object *model_files_in(const char *folder) {
    json_object *names = new_object(), *index = peek_json(folder, INDEX_FILE),
                *map = json_object_object_get(index, "weight_map");
    put(names, CONFIG_FILE, NULL);
    put(names, index ? INDEX_FILE : SINGLE_FILE, NULL);
    json_object_iter entry;
    if (json_object_is_type(map, json_type_object)) {
        json_object_object_foreachC (map, entry)
            if (entry.val && ends_with(json_object_get_string(entry.val), ".safetensors"))
                put(names, json_object_get_string(entry.val), NULL);
    }
    json_object_put(index);
    return names;
}

/* Other writers of compressed-tensors give its version. */
static bool is_quantised_by_mxkit(const char *folder) {
    json_object *config = peek_json(folder, CONFIG_FILE),
                *settings = json_object_object_get(config, "quantization_config");
    const bool found = has_text(settings, "quant_method", "compressed-tensors") &&
                       !json_object_object_get(settings, "version");
    json_object_put(config);
    return found;
}

static bool is_dequantised_by_mxkit(const char *folder, json_object *model_files) {
    json_object_iter file;
    json_object_object_foreachC (model_files, file) {
        if (!ends_with(file.key, ".safetensors") || !has_entry(folder, file.key)) continue;
        char *path = join_path(folder, file.key);
        input_shard shard;
        const bool found = open_safetensors(&shard, path) &&
                           json_object_object_get(shard.metadata, DEQUANTISED_KEY);
        st_close(&shard);
        free(path);
        return found;
    }
    return false;
}

static _Noreturn void refuse_entry(const conversion *run, const char *name) {
    fatal("%s has %s, which no conversion wrote, so --force does not replace it; move that away, "
          "or name another folder",
          run->given->output, name);
}

/* A conversion writes no links, and its config comes last. So a side file that is newer than the
 * config is the user's, and only one that is about to be written again may go. */
static void require_no_additions(const conversion *run, const char *out, json_object *model_files) {
    struct stat status;
    int64_t completed[2] = {0};
    json_object_iter file;
    json_object_object_foreachC (model_files, file) {
        char *path = join_path(out, file.key);
        const bool is_there = lstat(path, &status) == 0;
        if (is_there && !S_ISREG(status.st_mode)) refuse_entry(run, file.key);
        if (is_there && strcmp(file.key, CONFIG_FILE) == 0)
            memcpy(completed, version_of(&status).modified, sizeof completed);
        free(path);
    }
    side_files old = find_side_files(out, model_files);
    json_object_object_foreachC (old.left_out, file) refuse_entry(run, file.key);
    for (const side_file *own = old.copied; own < old.copied + old.count; own++) {
        const int64_t *time = own->version.modified;
        const bool is_newer =
            time[0] != completed[0] ? time[0] > completed[0] : time[1] > completed[1];
        if (is_newer && !has_entry(run->input.path, own->path)) refuse_entry(run, own->path);
    }
    free_side_files(&old);
}

static void require_conversion(const conversion *run, const char *out) {
    json_object *model_files = model_files_in(out);
    if (!is_quantised_by_mxkit(out) && !is_dequantised_by_mxkit(out, model_files))
        fatal("%s exists, and is not a model that mxkit wrote, so even --force does not replace "
              "it; name a new folder",
              run->given->output);
    require_no_additions(run, out, model_files);
    json_object_put(model_files);
}

bool check_folder_destination(const conversion *run, const char *out) {
    const options *given = run->given;
    struct stat there, parent;
    if (stat(out, &there) != 0) return false;
    if (!S_ISDIR(there.st_mode)) fatal("%s exists, and is not a folder", given->output);
    char *above = join_path(out, "..");
    const bool is_mounted = stat(above, &parent) == 0 && parent.st_dev != there.st_dev;
    free(above);
    if (is_mounted || is_within(".", out))
        fatal("%s %s, so it cannot be replaced; name a new folder inside it", given->output,
              is_mounted ? "is a mount point" : "holds the current folder");
    struct dirent **entries;
    const int count = list_folder(out, &entries);
    free_entries(entries, count);
    if (count == 0) return false;
    require_conversion(run, out);
    if (!given->force) fatal("%s exists; --force replaces it", given->output);
    return true;
}
