/* libFuzzer's target for the safetensors reader. A file that it accepts must be covered exactly by
 * its tensors, and must come back the same through the writer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "containers/safetensors/safetensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* A mutation would seldom keep the header's length right, so an input that starts with a brace is a
 * header, a newline and the data. Any other is the file as it stands. */
static void write_input(const char *path, const uint8_t *data, size_t size) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    const uint8_t *newline = size && *data == '{' ? memchr(data, '\n', size) : NULL;
    if (newline)
        fwrite(&(uint64_t){(uint64_t)(newline + 1 - data)}, SAFETENSORS_LENGTH_BYTES, 1, file);
    fwrite(data, 1, size, file);
    REQUIRE(fclose(file) == 0);
}

static void check_tensors(const input_shard *reader) {
    int64_t first = reader->file->version.bytes, bytes = 0;
    for (const stored_tensor *t = reader->tensors; t < reader->tensors + reader->count; t++) {
        REQUIRE(t->offset > SAFETENSORS_LENGTH_BYTES && t->bytes >= 0);
        REQUIRE(t->offset + t->bytes <= reader->file->version.bytes);
        REQUIRE(t->elements * t->dtype->bits == 8 * t->bytes);
        REQUIRE(find_in_shard(reader, t->name) == t);
        if (t->offset < first) first = t->offset;
        bytes += t->bytes;
    }
    REQUIRE(first + bytes == reader->file->version.bytes);
}

static void rewrite(const input_shard *reader, const char *path) {
    stored_tensor *copies = new_memory(reader->count, sizeof *copies);
    stored_tensor **order = new_memory(reader->count, sizeof(stored_tensor *));
    for (size_t i = 0; i < reader->count; i++) *(order[i] = &copies[i]) = reader->tensors[i];
    json_object *metadata = reader->metadata ? reader->metadata : new_object();
    const file_header header = lay_out_safetensors(order, reader->count, metadata);
    FILE *file = require_memory(fopen(path, "wb"));
    fwrite(header.bytes, 1, (size_t)header.length, file);
    REQUIRE(fclose(file) == 0 && truncate(path, header.file_bytes) == 0);
}

static const char fuzzed_path[] = "fuzzed.safetensors";

static void check_accepted(void *shard) {
    const input_shard *before = shard;
    check_tensors(before);
    unlink(fuzzed_path);
    rewrite(before, fuzzed_path);
    input_shard after;
    open_safetensors(&after, fuzzed_path);
    REQUIRE(after.count == before->count);
    for (size_t i = 0; i < after.count; i++) {
        const stored_tensor *a = &before->tensors[i], *b = &after.tensors[i];
        REQUIRE(strcmp(a->name, b->name) == 0 && a->dtype == b->dtype && a->rank == b->rank);
        REQUIRE(memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0);
    }
}

static void open_and_check(void *unused) {
    (void)unused;
    input_shard shard;
    open_safetensors(&shard, fuzzed_path);
    REQUIRE(succeeds(check_accepted, &shard));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    unlink(fuzzed_path); /* some file systems flush a file that is truncated and written again */
    write_input(fuzzed_path, data, size);
    succeeds(open_and_check, NULL);
    return 0;
}
