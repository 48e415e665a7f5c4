#include "run/resume_records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/common.h"
#include "io/files.h"
#include "io/hash.h"
#include "io/output_file.h"

uint64_t fingerprint_of(const conversion *run) {
    char *text = format_text("%s %d %s %s", mxk_version(), run->given->scale_rule,
                             compact_json(run->input.config), compact_json(run->config));
    uint64_t state = add_to_hash(HASH_START, text, strlen(text));
    free(text);
    for (int i = 0; i < run->input.shard_count; i++) {
        const file_header *header = &run->shards[i].header;
        state = add_to_hash(state, &run->input.shards[i].version, sizeof(file_version));
        state = add_to_hash(state, header->bytes, (size_t)header->length);
    }
    return state >> 1; /* JSON's integers are signed */
}

static char *record_path(const staging *place, const conversion *run, int shard) {
    return format_text("%s/%s.json", place->folder, shard_name(&run->input.shards[shard]));
}

void remove_resume_record(const staging *place, const conversion *run, int shard) {
    char *path = record_path(place, run, shard);
    if (!remove_tree(path)) fail_to_write(path);
    free(path);
}

enum { ERROR, SIGNAL, NOT_FINITE, FIELDS };

void write_resume_record(const staging *place, const conversion *run, int shard,
                         uint64_t byte_sum) {
    const output_shard *own = &run->shards[shard];
    json_object *record = new_object(), *results = put(record, "results", new_array());
    put_int(record, "fingerprint", (int64_t)place->fingerprint);
    put_int(record, "byte_sum", (int64_t)byte_sum);
    for (task *const *t = own->tasks; t < own->tasks + own->task_count; t++) {
        const double fields[FIELDS] = {(*t)->error.error, (*t)->error.signal, (*t)->is_not_finite};
        for (int i = 0; i < FIELDS; i++) append(results, json_object_new_double(fields[i]));
    }
    char *path = record_path(place, run, shard);
    write_text_file(path, compact_json(record), run->input.readers);
    free(path);
    json_object_put(record);
}

static bool has_byte_sum(const char *path, int64_t expected) {
    static uint8_t buffer[256 * 1024];
    struct stat status;
    const int fd = open_regular(path, &status);
    bool readable = fd >= 0;
    uint64_t sum = 0;
    for (int64_t at = 0; readable && at < status.st_size; at += (int64_t)sizeof buffer) {
        const int64_t count = mxk_min(status.st_size - at, sizeof buffer);
        readable = read_fully(fd, path, at, buffer, count);
        sum += sum_of_bytes(buffer, count);
    }
    if (fd >= 0) close(fd);
    return readable && (int64_t)sum == expected;
}

bool read_resume_record(const staging *place, const conversion *run, int shard, bool verify) {
    const output_shard *own = &run->shards[shard];
    char *path = record_path(place, run, shard),
         *file = join_path(place->model, shard_name(&run->input.shards[shard]));
    json_object *record = json_object_from_file(path),
                *results = json_object_object_get(record, "results");
    struct stat status;
    const bool is_finished =
        json_object_get_int64(json_object_object_get(record, "fingerprint")) ==
            (int64_t)place->fingerprint &&
        json_object_is_type(results, json_type_array) && stat(file, &status) == 0 &&
        status.st_size == own->header.file_bytes &&
        (!verify ||
         has_byte_sum(file, json_object_get_int64(json_object_object_get(record, "byte_sum"))));
    for (size_t i = 0; is_finished && i < own->task_count; i++) {
        double fields[FIELDS];
        for (size_t j = 0; j < FIELDS; j++)
            fields[j] = json_object_get_double(json_object_array_get_idx(results, FIELDS * i + j));
        own->tasks[i]->error = (error_sum){fields[ERROR], fields[SIGNAL]};
        own->tasks[i]->is_not_finite = fields[NOT_FINITE] != 0;
    }
    json_object_put(record);
    free(path), free(file);
    return is_finished;
}
