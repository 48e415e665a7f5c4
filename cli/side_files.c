#include "side_files.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/common.h"
#include "files.h"
#include "output_file.h"
#include "report.h"

/* A loader could take any of these for the model, and each is about as large. */
static bool holds_other_weights(const char *name) {
    static const char *const patterns[] = {"original", "onnx",           "openvino",     "coreml",
                                           "metal",    "*.safetensors*", "*model*.bin*", "*.gguf",
                                           "*.h5*",    "*.msgpack*",     "*.onnx*",      "*.ot",
                                           "*.pth",    "*.tflite",       "*.ckpt"};
    for (size_t i = 0; i < MXK_COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0) return true;
    return false;
}

static bool is_written_anew(const model *from, const char *path) {
    return strcmp(path, CONFIG_FILE) == 0 || (from->index && strcmp(path, INDEX_FILE) == 0) ||
           has_shard(from, path);
}

static void add_path(json_object *list, const char *path, const char *ending) {
    char *text = format_text("%s%s", path, ending);
    json_object *entry = json_object_new_string(text);
    free(text);
    append(list, entry);
}

/* Hidden folders are those of tools, such as .git. A link to a folder could lead anywhere. */
static void classify(const model *from, const char *folder, const char *name, side_files *found) {
    char *path = format_text("%s%s", folder, name), *whole = join_path(from->path, path);
    struct stat own, target;
    const bool is_weights = !*folder && holds_other_weights(name);
    const bool is_there = lstat(whole, &own) == 0 && stat(whole, &target) == 0;
    if (!is_there && !is_weights) fatal("cannot read %s: %s", whole, strerror(errno));

    if (is_written_anew(from, path) || (is_there && S_ISDIR(target.st_mode) && *name == '.')) {
        /* not worth a word */
    } else if (!is_weights && S_ISDIR(own.st_mode)) {
        add_path(found->copied, path, "/");
    } else if (!is_weights && S_ISREG(target.st_mode)) {
        add_path(found->copied, path, "");
        found->bytes += target.st_size;
    } else {
        add_path(found->left_out, path, "");
    }
    free(whole);
    free(path);
}

static void scan(const model *from, const char *folder, side_files *found) {
    char *whole = join_path(from->path, folder);
    struct dirent **entries;
    const int count = list_folder(whole, &entries);
    for (int i = 0; i < count; i++) classify(from, folder, entries[i]->d_name, found);
    free_entries(entries, count);
    free(whole);
}

side_files find_side_files(const model *from) {
    side_files found = {new_array(), new_array(), 0};
    scan(from, "", &found);
    for (size_t i = 0; i < json_object_array_length(found.copied); i++)
        if (ends_with(text_at(found.copied, i), "/")) scan(from, text_at(found.copied, i), &found);
    return found;
}

void free_side_files(side_files *files) {
    json_object_put(files->copied);
    json_object_put(files->left_out);
}

static void copy_file(const char *source, const char *target) {
    static char buffer[64 * 1024];
    struct stat status;
    const int fd = open_regular(source, &status);
    if (fd < 0) exit(EXIT_FAILURE);
    output_open(target, NULL, status.st_size);
    for (int64_t at = 0; at < status.st_size; at += (int64_t)sizeof buffer) {
        const int64_t count = mxk_min(status.st_size - at, sizeof buffer);
        if (!read_fully(fd, source, at, buffer, count)) exit(EXIT_FAILURE);
        output_write(at, buffer, count);
    }
    output_commit(false);
    close(fd);
}

void copy_side_files(const side_files *files, const char *from, const char *to) {
    for (size_t i = 0; i < json_object_array_length(files->copied); i++) {
        char *source = join_path(from, text_at(files->copied, i)),
             *target = join_path(to, text_at(files->copied, i));
        if (ends_with(target, "/"))
            make_folder(target);
        else
            copy_file(source, target);
        free(source);
        free(target);
    }
}
