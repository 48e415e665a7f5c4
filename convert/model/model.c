#include "model/model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "io/files.h"
#include "io/json_file.h"
#include "messages.h"

const char *shard_name(const input_shard *shard) {
    const char *slash = strrchr(shard->path, '/');
    return slash ? slash + 1 : shard->path;
}

bool has_shard(const model *from, const char *name) {
    for (int i = 0; i < from->shard_count; i++)
        if (strcmp(name, shard_name(&from->shards[i])) == 0) return true;
    return false;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const stored_tensor *const *)a)->name,
                  (*(const stored_tensor *const *)b)->name);
}

static json_object *read_json_in(model *opened, const char *name, file_version *version) {
    char *path = join_path(opened->path, name);
    json_object *object = read_json_file(path, version);
    free(path);
    put(opened->files, name, NULL);
    return object;
}

/* Takes over the path. */
static void add_shard(model *to, char *path) {
    input_shard *shard = &to->shards[to->shard_count++];
    if (!open_safetensors(shard, path)) exit(EXIT_FAILURE);
    to->bytes += shard->file_bytes;
    to->tensor_count += shard->count;
    to->readers = common_readers(to->readers, readers_of(path));
    put(to->files, shard_name(shard), NULL);
}

/* A weight and its scales may lie in any two shards, so all of them stay open. */
static void allow_open_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static const char *checked_file_name(const model *from, const char *tensor, json_object *value) {
    const char *name =
        json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
    if (!name) fatal("%s: " INDEX_FILE " gives no file for %s", from->path, tensor);
    if (strchr(name, '/') || strlen(name) != (size_t)json_object_get_string_len(value))
        fatal("%s: " INDEX_FILE " names %s, which is outside the folder, or not directly in it",
              from->path, name);
    if (!ends_with(name, ".safetensors"))
        fatal("%s: " INDEX_FILE " names %s, which is no .safetensors file", from->path, name);
    return name;
}

static json_object *weight_map(const model *from) {
    json_object *map = json_object_object_get(from->index, "weight_map");
    if (json_object_is_type(map, json_type_object) && json_object_object_length(map) > 0)
        return map;
    fatal("%s: " INDEX_FILE " has no weight_map with tensors in it", from->path);
}

static void open_shards(model *opened) {
    opened->index = read_json_in(opened, INDEX_FILE, &opened->index_version);
    json_object *map = weight_map(opened);
    const char **names =
        require_memory(calloc((size_t)json_object_object_length(map), sizeof *names));
    size_t count = 0, distinct = 0;
    json_object_iter entry;
    json_object_object_foreachC (map, entry)
        names[count++] = checked_file_name(opened, entry.key, entry.val);
    qsort(names, count, sizeof *names, by_text);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(names[i], names[distinct - 1]) != 0) names[distinct++] = names[i];

    allow_open_files();
    opened->shards = require_memory(calloc(distinct + 1, sizeof *opened->shards));
    for (size_t i = 0; i < distinct; i++) {
        char *path = join_path(opened->path, names[i]);
        struct stat status;
        if (stat(path, &status) != 0)
            fatal("%s: the shard %s is missing, though the index names it", opened->path, names[i]);
        add_shard(opened, path);
    }
    free(names);
}

#define IS_DIFFUSERS "so it is a diffusers model; mxkit converts transformers models"

static _Noreturn void explain_missing_weights(const char *folder) {
    static const char *const kinds[][2] = {
        {"model_index.json", "so it is a diffusers pipeline; mxkit converts transformers models, "
                             "such as one of its text encoders' folders"},
        {"diffusion_pytorch_model.safetensors", IS_DIFFUSERS},
        {"diffusion_pytorch_model.safetensors.index.json", IS_DIFFUSERS},
        {"adapter_config.json",
         "so it is an adapter with no model; merge it into its base model first"},
        {".safetensors", "but neither " SINGLE_FILE " nor " INDEX_FILE ", which loaders need"},
        {".gguf", "which is a GGUF file; mxkit reads only safetensors"},
        {".bin", "which is a PyTorch .bin file; mxkit reads only safetensors"},
        {".pth", "which is a PyTorch pickle; mxkit reads only safetensors"},
        {"snapshots", "so it is a repository in the hub's cache; give one of the folders in there"},
    };
    struct dirent **entries;
    const int count = list_folder(folder, &entries);
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++)
        for (int i = 0; i < count; i++)
            if (ends_with(entries[i]->d_name, kinds[kind][0]))
                fatal("%s has %s, %s", folder, entries[i]->d_name, kinds[kind][1]);
    fatal("%s is a folder with no " SINGLE_FILE " and no " INDEX_FILE, folder);
}

/* transformers too prefers the single file. */
static void open_folder(model *opened) {
    const bool single = has_entry(opened->path, SINGLE_FILE);
    if (!single && !has_entry(opened->path, INDEX_FILE)) explain_missing_weights(opened->path);
    if (single) {
        opened->shards = require_memory(calloc(1, sizeof *opened->shards));
        add_shard(opened, join_path(opened->path, SINGLE_FILE));
    } else {
        open_shards(opened);
    }
    if (!has_entry(opened->path, CONFIG_FILE))
        fatal("%s has no " CONFIG_FILE ", which a model folder needs", opened->path);
    opened->config = read_json_in(opened, CONFIG_FILE, &opened->config_version);
}

static void gather_tensors(model *opened) {
    const stored_tensor **all = opened->tensors =
        require_memory(calloc(opened->tensor_count + 1, sizeof(stored_tensor *)));
    size_t count = 0;
    for (const input_shard *shard = opened->shards; shard < opened->shards + opened->shard_count;
         shard++)
        for (size_t i = 0; i < shard->count; i++) all[count++] = &shard->tensors[i];
    qsort(all, count, sizeof(stored_tensor *), by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&all[i - 1], &all[i]) == 0)
            fatal("%s: %s is in both %s and %s", opened->path, all[i]->name,
                  shard_name(all[i - 1]->file), shard_name(all[i]->file));
    if (!opened->index) return;
    json_object_iter entry;
    json_object *map = weight_map(opened);
    json_object_object_foreachC (map, entry) {
        if (!find_tensor(opened, "", 0, entry.key))
            fatal("%s: %s is missing from %s, though the index puts it there", opened->path,
                  entry.key, json_object_get_string(entry.val));
    }
}

/* Such as Qwen/Qwen3-8B, where there is no folder Qwen. */
static bool looks_like_hub_id(const char *path) {
    const char *slash = strchr(path, '/');
    if (!slash || strchr(slash + 1, '/') || strchr("./~", *path) || ends_with(path, ".safetensors"))
        return false;
    char *owner = format_text("%.*s", (int)(slash - path), path);
    const bool is_local = has_entry(".", owner);
    free(owner);
    return !is_local;
}

void open_model(model *opened, const char *path) {
    *opened = (model){.path = path, .files = new_object(), .readers = ANY_READER};
    struct stat status;
    const bool is_there = stat(path, &status) == 0;
    if (!is_there && errno == ENOENT && looks_like_hub_id(path))
        fatal("%s: no such folder or file. mxkit does not download; if that is a model on the hub, "
              "run `hf download %s --local-dir FOLDER` and give the folder",
              path, path);
    if (is_there && S_ISDIR(status.st_mode)) {
        open_folder(opened);
    } else if (is_there && (ends_with(path, ".index.json") || ends_with(path, CONFIG_FILE))) {
        fatal("%s is a model's %s; give the folder that it is in", path,
              ends_with(path, CONFIG_FILE) ? "config" : "index");
    } else {
        opened->shards = require_memory(calloc(1, sizeof *opened->shards));
        add_shard(opened, format_text("%s", path));
    }
    gather_tensors(opened);
}

void close_model(model *opened) {
    for (int i = 0; i < opened->shard_count; i++) {
        st_close(&opened->shards[i]);
        free((char *)opened->shards[i].path);
    }
    free(opened->shards);
    free(opened->tensors);
    json_object_put(opened->config);
    json_object_put(opened->index);
    json_object_put(opened->files);
}

static void require_version_in(const char *folder, const char *name, const file_version *version) {
    char *path = join_path(folder, name);
    require_version(path, version);
    free(path);
}

void require_same_model(const model *opened) {
    for (int i = 0; i < opened->shard_count; i++)
        require_version(opened->shards[i].path, &opened->shards[i].version);
    if (opened->config) require_version_in(opened->path, CONFIG_FILE, &opened->config_version);
    if (opened->index) require_version_in(opened->path, INDEX_FILE, &opened->index_version);
}

const stored_tensor *find_tensor(const model *from, const char *stem, size_t length,
                                 const char *suffix) {
    char *name = format_text("%.*s%s", (int)length, stem, suffix);
    const stored_tensor *key = &(stored_tensor){.name = name};
    const stored_tensor *const *found =
        bsearch(&key, from->tensors, from->tensor_count, sizeof(stored_tensor *), by_name);
    free(name);
    return found ? *found : NULL;
}
