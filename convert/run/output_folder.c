#include "run/output_folder.h"

#include <stdlib.h>
#include <string.h>

#include "io/files.h"
#include "io/output_file.h"
#include "progress.h"
#include "run/resume_records.h"

static bool is_ours(const options *given, int shard) {
    return !given->parts || (shard + 1) % given->parts == given->part % given->parts;
}

static void stage_shard(conversion *run, const staging *place, int shard, const worker_pool *pool) {
    const input_shard *input = &run->input.shards[shard];
    char *path = join_path(place->model, shard_name(input)),
         *temporary = format_text("%s/%s.tmp", place->folder, shard_name(input));
    output_open(path, temporary, run->shards[shard].header.file_bytes, run->input.readers);
    free(path), free(temporary);
    remove_resume_record(place, run, shard);
    write_shard(run, &run->shards[shard], pool);
    require_version(input->path, &input->version);
    const uint64_t byte_sum = output_commit();
    sync_folder(place->model);
    write_resume_record(place, run, shard, byte_sum);
}

static outcome stage_shards(conversion *run, const staging *place) {
    outcome done = {0};
    bool *is_due = require_memory(calloc((size_t)run->input.shard_count, sizeof(bool)));
    for (int i = 0; i < run->input.shard_count; i++) {
        if (!is_ours(run->given, i)) continue;
        is_due[i] = !read_resume_record(place, run, i, true);
        ++*(is_due[i] ? &done.written : &done.reused);
        if (is_due[i]) done.bytes_read += run->shards[i].input_bytes;
    }
    worker_pool pool = pool_create(&run->given->context);
    progress_begin(done.bytes_read);
    for (int i = 0; i < run->input.shard_count; i++)
        if (is_due[i]) stage_shard(run, place, i, &pool);
    progress_end();
    pool_destroy(&pool);
    free(is_due);
    return done;
}

static void rewrite_json(const conversion *run, const staging *place, const char *name,
                         json_object *object) {
    char *source = join_path(run->input.path, name), *target = join_path(place->model, name);
    write_text_file(target, indented_json(object), readers_of(source));
    free(source), free(target);
}

/* Changes the input's own, so that whatever else it holds stays. */
static json_object *new_index(const conversion *run) {
    json_object *index = run->input.index, *metadata = json_object_object_get(index, "metadata");
    json_object *map = put(index, "weight_map", new_object());
    if (!json_object_is_type(metadata, json_type_object))
        metadata = put(index, "metadata", new_object());
    int64_t bytes = 0;
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        for (const stored_tensor *output = t->outputs; output < t->outputs + t->output_count;
             output++) {
            put_text(map, output->name, shard_name(&run->input.shards[t->shard]));
            bytes += output->bytes;
        }
    }
    put_int(metadata, "total_size", bytes);
    return index;
}

/* An earlier run may have had another input, or been killed while it copied. */
static void remove_all_but_shards(const conversion *run, const char *folder) {
    struct dirent **entries;
    const int count = list_folder(folder, &entries);
    for (int i = 0; i < count; i++) {
        if (has_shard(&run->input, entries[i]->d_name)) continue;
        char *path = join_path(folder, entries[i]->d_name);
        if (!remove_tree(path)) fail_to_write(path);
        free(path);
    }
    free_entries(entries, count);
}

static bool complete(conversion *run, const staging *place) {
    bool is_finished = begin_completion(place);
    for (int i = 0; is_finished && i < run->input.shard_count; i++)
        is_finished = read_resume_record(place, run, i, false);
    if (!is_finished && !run->given->parts) fatal("another run has changed %s", place->folder);
    if (!is_finished) return false;
    remove_all_but_shards(run, place->model);
    copy_side_files(&run->others, run->input.path, place->model);
    if (run->input.index) rewrite_json(run, place, INDEX_FILE, new_index(run));
    rewrite_json(run, place, CONFIG_FILE, run->config);
    require_same_model(&run->input);
    require_same_side_files(&run->others, run->input.path);
    publish_staging(place, run);
    return true;
}

outcome write_folder(conversion *run) {
    static staging place; /* which is still needed at an exit */
    bool has_share = false;
    for (int i = 0; i < run->input.shard_count; i++) has_share |= is_ours(run->given, i);
    if (!has_share) return (outcome){0};
    open_staging(&place, run, fingerprint_of(run));
    outcome done = stage_shards(run, &place);
    require_same_model(&run->input);
    done.is_complete = complete(run, &place);
    close_staging(&place);
    return done;
}
