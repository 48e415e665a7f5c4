#include "output_folder.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "output_file.h"
#include "progress.h"
#include "stamps.h"

static bool is_ours(const options *given, int shard) {
    return !given->parts || (shard + 1) % given->parts == given->part % given->parts;
}

/* Only a run on its own that replaces nothing can spare itself the wait for the disk. */
static void stage_shard(conversion *run, const staging *place, int shard, uint64_t fingerprint,
                        const crew *hired) {
    const char *name = shard_name(&run->input.shards[shard]);
    char *path = join_path(place->model, name),
         *temporary = format_text("%s/%s.tmp", place->folder, name);
    output_open(path, temporary, run->shards[shard].header.file_bytes);
    free(path), free(temporary);
    remove_stamp(place, run, shard);
    write_shard(run, &run->shards[shard], hired);
    write_stamp(place, run, shard, fingerprint,
                output_commit(place->replaces || run->given->parts));
}

static outcome stage_shards(conversion *run, const staging *place, uint64_t fingerprint) {
    outcome done = {0};
    bool *is_due = require_memory(calloc((size_t)run->input.shard_count, sizeof(bool)));
    for (int i = 0; i < run->input.shard_count; i++) {
        if (!is_ours(run->given, i)) continue;
        is_due[i] = !read_stamp(place, run, i, fingerprint, true);
        ++*(is_due[i] ? &done.written : &done.reused);
        if (is_due[i]) done.bytes_read += run->shards[i].input_bytes;
    }
    crew hired = hire_crew(&run->given->context);
    progress_begin(done.bytes_read);
    for (int i = 0; i < run->input.shard_count; i++)
        if (is_due[i]) stage_shard(run, place, i, fingerprint, &hired);
    progress_end();
    dismiss_crew(&hired);
    free(is_due);
    return done;
}

static void write_json_in(const char *folder, const char *name, json_object *object) {
    char *path = join_path(folder, name);
    write_text_file(path, indented_json(object));
    free(path);
}

/* Changes the input's own, so that whatever else it holds stays. */
static json_object *new_index(const conversion *run) {
    json_object *index = run->input.index, *metadata = json_object_object_get(index, "metadata");
    json_object *map = put(index, "weight_map", new_object());
    if (!json_object_is_type(metadata, json_type_object))
        metadata = put(index, "metadata", new_object());
    int64_t bytes = 0;
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        for (const st_tensor *output = t->outputs; output < t->outputs + t->output_count;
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
        remove_tree(path);
        free(path);
    }
    free_entries(entries, count);
}

static bool complete(const conversion *run, const staging *place, const side_files *others,
                     uint64_t fingerprint) {
    bool is_finished = lock_staging(place);
    for (int i = 0; is_finished && i < run->input.shard_count; i++)
        is_finished = read_stamp(place, run, i, fingerprint, false);
    if (!is_finished && !run->given->parts) fatal("another run has changed %s", place->folder);
    if (!is_finished) return false;
    remove_all_but_shards(run, place->model);
    copy_side_files(others, run->input.path, place->model);
    if (run->input.index) write_json_in(place->model, INDEX_FILE, new_index(run));
    write_json_in(place->model, CONFIG_FILE, run->config);
    publish_staging(place, run->given);
    return true;
}

outcome write_folder(conversion *run, const side_files *others) {
    static staging place; /* which is still needed at an exit */
    place = place_staging(run, others);
    outcome done = {0};
    bool has_share = false;
    for (int i = 0; i < run->input.shard_count; i++) has_share |= is_ours(run->given, i);
    if (has_share) {
        const uint64_t fingerprint = fingerprint_of(run);
        open_staging(&place, run->given);
        done = stage_shards(run, &place, fingerprint);
        done.is_complete = complete(run, &place, others, fingerprint);
    }
    close_staging(&place);
    return done;
}
