#include <stdlib.h>
#include <string.h>

#include "output_file.h"
#include "report.h"
#include "safetensors.h"

static void put(json_object *object, const char *key, json_object *value) {
    if (json_object_object_add(object, key, require_memory(value)) != 0) require_memory(NULL);
}

static json_object *new_pair(int64_t first, int64_t second) {
    json_object *pair = require_memory(json_object_new_array_ext(2));
    json_object_array_add(pair, require_memory(json_object_new_int64(first)));
    json_object_array_add(pair, require_memory(json_object_new_int64(second)));
    return pair;
}

st_tensor st_new_matrix(const char *name, mxk_dtype dtype, int64_t rows, int64_t columns) {
    const st_dtype *type = st_dtype_for(dtype);
    return (st_tensor){
        name, type, new_pair(rows, columns), rows * columns, rows * columns * type->bits / 8, 0};
}

/* Some loaders refuse metadata without a format that they know. */
static json_object *with_format(json_object *metadata) {
    json_object *result =
        require_memory(metadata ? json_object_get(metadata) : json_object_new_object());
    if (!json_object_object_get(result, "format"))
        put(result, "format", json_object_new_string("pt"));
    return result;
}

static json_object *new_entry(const st_tensor *tensor) {
    json_object *entry = require_memory(json_object_new_object());
    put(entry, "dtype", json_object_new_string(tensor->dtype->name));
    put(entry, "shape", json_object_get(tensor->shape));
    put(entry, "data_offsets", new_pair(tensor->offset, tensor->offset + tensor->bytes));
    return entry;
}

/* The format has no padding between tensors, so only this order keeps each of them aligned. */
static int widest_first(const void *a, const void *b) {
    const st_tensor *x = *(st_tensor *const *)a, *y = *(st_tensor *const *)b;
    return x->dtype->bits != y->dtype->bits ? y->dtype->bits - x->dtype->bits
                                            : strcmp(x->name, y->name);
}

/* Returns where the data starts. Spaces pad the JSON so that that is a multiple of 8. */
static int64_t write_json(json_object *header) {
    size_t length;
    const char *text = json_object_to_json_string_length(
        header, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    require_memory((void *)text);
    const int64_t used = (int64_t)length, padded = (used + 7) / 8 * 8;
    if (padded > ST_MAX_HEADER_BYTES)
        fatal("the output's header would pass the format's limit of %d bytes", ST_MAX_HEADER_BYTES);
    uint8_t prefix[ST_LENGTH_BYTES];
    for (int i = 0; i < ST_LENGTH_BYTES; i++) prefix[i] = (uint8_t)(padded >> 8 * i);
    output_write(0, prefix, ST_LENGTH_BYTES);
    output_write(ST_LENGTH_BYTES, text, used);
    output_write(ST_LENGTH_BYTES + used, "       ", padded - used);
    return ST_LENGTH_BYTES + padded;
}

int64_t st_write_header(st_tensor *tensors, size_t count, json_object *metadata) {
    st_tensor **order = require_memory(calloc(count + 1, sizeof(st_tensor *)));
    for (size_t i = 0; i < count; i++) order[i] = &tensors[i];
    qsort(order, count, sizeof(st_tensor *), widest_first);

    json_object *header = require_memory(json_object_new_object());
    put(header, "__metadata__", with_format(metadata));
    int64_t data_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (json_object_object_get(header, order[i]->name))
            fatal("the output would have two tensors named %s", order[i]->name);
        order[i]->offset = data_bytes;
        data_bytes += order[i]->bytes;
        put(header, order[i]->name, new_entry(order[i]));
    }
    const int64_t data_start = write_json(header);
    for (size_t i = 0; i < count; i++) tensors[i].offset += data_start;
    json_object_put(header);
    free(order);
    return data_start + data_bytes;
}
