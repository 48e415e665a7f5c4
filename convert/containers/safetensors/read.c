#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "containers/safetensors/safetensors.h"
#include "io/files.h"
#include "messages.h"

static const stored_dtype dtypes[] = {
    {"F32", 32, MXK_F32},
    {"F16", 16, MXK_F16},
    {"BF16", 16, MXK_BF16},
    {"F8_E4M3", 8, MXK_E4M3},
    {"F8_E5M2", 8, MXK_E5M2},
    {"F8_E8M0", 8, MXK_E8M0},
    {"I8", 8, MXK_I8},
    {"U8", 8, MXK_U8},
    {"F4", 4, 0},
    {"F6_E2M3", 6, 0},
    {"F6_E3M2", 6, 0},
    {"BOOL", 8, 0},
    {"F8_E4M3FNUZ", 8, 0},
    {"F8_E5M2FNUZ", 8, 0},
    {"I16", 16, 0},
    {"U16", 16, 0},
    {"I32", 32, 0},
    {"U32", 32, 0},
    {"C64", 64, 0},
    {"F64", 64, 0},
    {"I64", 64, 0},
    {"U64", 64, 0},
    {NULL, 0, 0},
};

const stored_dtype *stored_dtype_for(mxk_dtype dtype) {
    const stored_dtype *row = dtypes;
    while (row->name && row->ours != dtype) row++;
    return row;
}

static const stored_dtype *dtype_named(const char *name) {
    for (const stored_dtype *row = dtypes; row->name; row++)
        if (strcmp(row->name, name) == 0) return row;
    return NULL;
}

int64_t st_rank(const stored_tensor *tensor) {
    return (int64_t)json_object_array_length(tensor->shape);
}

int64_t st_dimension(const stored_tensor *tensor, int64_t index) {
    return json_object_get_int64(json_object_array_get_idx(tensor->shape, (size_t)index));
}

#define REFUSE(reader, format, ...) (complain("%s: " format, (reader)->path, __VA_ARGS__), false)

bool st_read(const input_shard *reader, int64_t offset, void *bytes, int64_t count) {
    return read_fully(reader->fd, reader->path, offset, bytes, count);
}

static bool is_list_of_sizes(json_object *list) {
    if (!json_object_is_type(list, json_type_array)) return false;
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if (!json_object_is_type(item, json_type_int) || json_object_get_int64(item) < 0)
            return false;
    }
    return true;
}

/* Dimensions of 0 do not excuse the others, so that a product of any of them is safe after this. */
static bool count_elements(stored_tensor *tensor) {
    int64_t product = 1;
    bool empty = false;
    for (int64_t d = 0; d < st_rank(tensor); d++) {
        const int64_t size = st_dimension(tensor, d);
        empty |= size == 0;
        if (size && __builtin_mul_overflow(product, size, &product)) return false;
    }
    tensor->elements = empty ? 0 : product;
    return product <= INT64_MAX / 128;
}

static bool read_entry(const input_shard *reader, json_object *entry, stored_tensor *tensor) {
    json_object *dtype = json_object_object_get(entry, "dtype");
    json_object *offsets = json_object_object_get(entry, "data_offsets");
    tensor->shape = json_object_object_get(entry, "shape");
    if (!json_object_is_type(dtype, json_type_string))
        return REFUSE(reader, "tensor %s has no dtype", tensor->name);
    tensor->dtype = dtype_named(json_object_get_string(dtype));
    if (!tensor->dtype)
        return REFUSE(reader, "tensor %s has the unknown dtype %s", tensor->name,
                      json_object_get_string(dtype));
    if (!is_list_of_sizes(tensor->shape))
        return REFUSE(reader, "tensor %s needs a shape of whole numbers from 0", tensor->name);
    if (!count_elements(tensor))
        return REFUSE(reader, "tensor %s has a shape whose size overflows", tensor->name);
    if (!is_list_of_sizes(offsets) || json_object_array_length(offsets) != 2)
        return REFUSE(reader, "tensor %s needs data_offsets of two whole numbers from 0",
                      tensor->name);

    tensor->offset = json_object_get_int64(json_object_array_get_idx(offsets, 0));
    tensor->bytes = json_object_get_int64(json_object_array_get_idx(offsets, 1)) - tensor->offset;
    const int64_t bits = tensor->elements * tensor->dtype->bits;
    if (bits % 8 || bits / 8 != tensor->bytes)
        return REFUSE(reader,
                      "tensor %s has %" PRId64 " elements of %s, but data_offsets give it %" PRId64
                      " bytes",
                      tensor->name, tensor->elements, tensor->dtype->name, tensor->bytes);
    return true;
}

static bool read_metadata(input_shard *reader, json_object *metadata) {
    reader->metadata = metadata;
    if (!metadata) return true;
    bool valid = json_object_is_type(metadata, json_type_object);
    json_object_iter item;
    if (valid) {
        json_object_object_foreachC (metadata, item)
            valid &= json_object_is_type(item.val, json_type_string);
    }
    return valid || REFUSE(reader, "%s", "__metadata__ must map strings to strings");
}

static int by_position(const void *a, const void *b) {
    const stored_tensor *x = a, *y = b;
    if (x->offset != y->offset) return x->offset < y->offset ? -1 : 1;
    return (x->bytes > y->bytes) - (x->bytes < y->bytes);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const stored_tensor *)a)->name, ((const stored_tensor *)b)->name);
}

/* The tensors must cover the data exactly. Turns their offsets into the file's. */
static bool check_coverage(input_shard *reader, int64_t data_start) {
    const int64_t data_bytes = reader->file_bytes - data_start;
    int64_t end = 0;
    qsort(reader->tensors, reader->count, sizeof *reader->tensors, by_position);
    for (stored_tensor *tensor = reader->tensors; tensor < reader->tensors + reader->count;
         tensor++) {
        if (tensor->offset < end)
            return REFUSE(reader, "tensor %s overlaps tensor %s", tensor->name, tensor[-1].name);
        if (tensor->offset > end)
            return REFUSE(reader, "there is a gap in the data before tensor %s", tensor->name);
        end += tensor->bytes;
        if (end > data_bytes)
            return REFUSE(reader,
                          "truncated: the file ends %" PRId64 " bytes before tensor %s does",
                          end - data_bytes, tensor->name);
        tensor->offset += data_start;
    }
    qsort(reader->tensors, reader->count, sizeof *reader->tensors, by_name);
    return end == data_bytes ||
           REFUSE(reader, "the last %" PRId64 " bytes belong to no tensor", data_bytes - end);
}

static bool parse_header(input_shard *reader, int length) {
    char *text = require_memory(calloc((size_t)length + 1, 1));
    if (st_read(reader, SAFETENSORS_LENGTH_BYTES, text, length))
        reader->header = parse_object(text, length, reader->path, "the header");
    free(text);
    return reader->header;
}

/* What people have in its place, by its first bytes. NULL if it is none of those. */
static const char *other_kind(const char start[SAFETENSORS_LENGTH_BYTES]) {
    static const char *const kinds[][2] = {
        {"version ", "is a Git LFS pointer, not the weights; `git lfs pull` fetches those"},
        {"GGUF", "is a GGUF file; mxkit reads only safetensors"},
        {"PK\3\4", "is a zip archive, as a PyTorch .bin file is; mxkit reads only safetensors"},
        {"\x80\2", "is a pickle, as an old PyTorch .bin file is; mxkit reads only safetensors"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (memcmp(start, kinds[i][0], strlen(kinds[i][0])) == 0) return kinds[i][1];
    return NULL;
}

static bool read_header_length(input_shard *reader, int *length) {
    struct stat status;
    if ((reader->fd = open_regular(reader->path, &status)) < 0) return false;
    reader->file_bytes = status.st_size;
    reader->version = version_of(&status);
    if (reader->file_bytes < SAFETENSORS_LENGTH_BYTES)
        return REFUSE(reader, "truncated: %" PRId64 " bytes cannot hold a safetensors header",
                      reader->file_bytes);

    char bytes[SAFETENSORS_LENGTH_BYTES];
    if (!st_read(reader, 0, bytes, sizeof bytes)) return false;
    uint64_t claimed = 0;
    for (int i = 0; i < SAFETENSORS_LENGTH_BYTES; i++)
        claimed |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    if (claimed > JSON_MAX_BYTES && other_kind(bytes))
        return REFUSE(reader, "%s", other_kind(bytes));
    if (claimed > JSON_MAX_BYTES)
        return REFUSE(reader,
                      "not a safetensors file: its header would take %" PRIu64
                      " bytes, and the limit is %d",
                      claimed, JSON_MAX_BYTES);
    *length = (int)claimed;
    return *length <= reader->file_bytes - SAFETENSORS_LENGTH_BYTES ||
           REFUSE(reader, "truncated: the file ends inside its header of %d bytes", *length);
}

bool open_safetensors(input_shard *reader, const char *path) {
    *reader = (input_shard){.path = path};
    int length;
    if (!read_header_length(reader, &length) || !parse_header(reader, length)) return false;

    const size_t entries = (size_t)json_object_object_length(reader->header);
    reader->tensors = require_memory(calloc(entries + 1, sizeof *reader->tensors));
    json_object_iter entry;
    json_object_object_foreachC (reader->header, entry) {
        if (strcmp(entry.key, "__metadata__") == 0) {
            if (!read_metadata(reader, entry.val)) return false;
            continue;
        }
        stored_tensor *tensor = &reader->tensors[reader->count++];
        tensor->name = entry.key;
        tensor->file = reader;
        if (!read_entry(reader, entry.val, tensor)) return false;
    }
    return check_coverage(reader, SAFETENSORS_LENGTH_BYTES + length);
}

const stored_tensor *find_in_shard(const input_shard *reader, const char *name) {
    return bsearch(&(stored_tensor){.name = name}, reader->tensors, reader->count,
                   sizeof(stored_tensor), by_name);
}

void st_close(input_shard *reader) {
    if (reader->fd >= 0) close(reader->fd);
    json_object_put(reader->header);
    free(reader->tensors);
}
