#include <stdlib.h>
#include <string.h>

#include "containers/safetensors/safetensors.h"
#include "messages.h"

json_object *st_new_shape(int rank, const int64_t *sizes) {
    json_object *shape = new_array();
    for (int d = 0; d < rank; d++) append(shape, json_object_new_int64(sizes[d]));
    return shape;
}

stored_tensor st_new_tensor(char *name, const stored_dtype *dtype, json_object *shape) {
    stored_tensor tensor = {.name = name, .dtype = dtype, .shape = shape, .elements = 1};
    for (int64_t d = 0; d < st_rank(&tensor); d++) tensor.elements *= st_dimension(&tensor, d);
    tensor.bytes = tensor.elements * dtype->bits / 8;
    return tensor;
}

void st_release(stored_tensor *tensor) {
    free((char *)tensor->name);
    json_object_put(tensor->shape);
}

static json_object *new_entry(const stored_tensor *tensor) {
    json_object *entry = new_object();
    put_text(entry, "dtype", tensor->dtype->name);
    put(entry, "shape", json_object_get(tensor->shape));
    put(entry, "data_offsets",
        st_new_shape(2, (int64_t[]){tensor->offset, tensor->offset + tensor->bytes}));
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
        fatal("the output's header would pass the format's limit of %d bytes", JSON_MAX_BYTES);
    char *bytes = format_text("%*s%-*s", SAFETENSORS_LENGTH_BYTES, "", (int)padded, text);
    for (int i = 0; i < SAFETENSORS_LENGTH_BYTES; i++) bytes[i] = (char)((uint64_t)padded >> 8 * i);
    return (file_header){.bytes = bytes, .length = SAFETENSORS_LENGTH_BYTES + (int64_t)padded};
}

file_header lay_out_safetensors(stored_tensor **tensors, size_t count, json_object *metadata) {
    qsort(tensors, count, sizeof(stored_tensor *), widest_first);
    json_object *entries = new_object();
    put(entries, "__metadata__", json_object_get(metadata));
    /* Some loaders refuse metadata without a format that they know. */
    if (!json_object_object_get(metadata, "format")) put_text(metadata, "format", "pt");
    int64_t data_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        tensors[i]->offset = data_bytes;
        data_bytes += tensors[i]->bytes;
        put(entries, tensors[i]->name, new_entry(tensors[i]));
    }
    file_header header = frame(compact_json(entries));
    json_object_put(entries);
    for (size_t i = 0; i < count; i++) tensors[i]->offset += header.length;
    header.file_bytes = header.length + data_bytes;
    return header;
}
