#include <stdlib.h>
#include <string.h>

#include "containers/safetensors/safetensors.h"

static json_object *new_entry(const stored_tensor *tensor) {
    json_object *entry = new_object();
    put_text(entry, "dtype", tensor->dtype->name);
    put(entry, "shape", new_sizes(tensor->rank, tensor->shape));
    put(entry, "data_offsets",
        new_sizes(2, (int64_t[]){tensor->offset, tensor->offset + tensor->bytes}));
    return entry;
}

/* The format has no padding between tensors, so only this order keeps each of them aligned. */
static int widest_first(const void *a, const void *b) {
    const stored_tensor *x = *(stored_tensor *const *)a, *y = *(stored_tensor *const *)b;
    return x->dtype->bits != y->dtype->bits ? y->dtype->bits - x->dtype->bits
                                            : strcmp(x->name, y->name);
}

/* Spaces pad the JSON so that the data starts on a multiple of 8. */
static file_header frame(const char *text) {
    const size_t used = strlen(text), padded = (used + 7) / 8 * 8;
    if (padded > JSON_MAX_BYTES)
        refuse("the output's header would pass the format's limit of %d bytes", JSON_MAX_BYTES);
    char *bytes = format_text("%*s%-*s", SAFETENSORS_LENGTH_BYTES, "", (int)padded, text);
    for (int i = 0; i < SAFETENSORS_LENGTH_BYTES; i++) bytes[i] = (char)((uint64_t)padded >> 8 * i);
    return (file_header){.bytes = bytes, .length = SAFETENSORS_LENGTH_BYTES + (int64_t)padded};
}

file_header lay_out_safetensors(stored_tensor **tensors, size_t count, json_object *metadata) {
    qsort(tensors, count, sizeof(stored_tensor *), widest_first);
    json_object *entries = new_object();
    put(entries, "__metadata__", metadata);
    /* Some loaders refuse metadata without a format that they know. */
    if (!json_object_object_get(metadata, "format")) put_text(metadata, "format", "pt");
    int64_t data_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        tensors[i]->offset = data_bytes;
        data_bytes += tensors[i]->bytes;
        put(entries, tensors[i]->name, new_entry(tensors[i]));
    }
    file_header header = frame(compact_json(entries));
    for (size_t i = 0; i < count; i++) tensors[i]->offset += header.length;
    header.file_bytes = header.length + data_bytes;
    return header;
}
