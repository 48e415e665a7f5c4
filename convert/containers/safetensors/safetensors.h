/* The safetensors format: a little-endian u64, that many bytes of JSON, and the tensors' data. */
#ifndef MXKIT_CONVERT_SAFETENSORS_H
#define MXKIT_CONVERT_SAFETENSORS_H

#include <mxkit/tensor.h>

#include "io/file_version.h"
#include "io/json_text.h"

enum { SAFETENSORS_LENGTH_BYTES = 8 };

typedef struct stored_dtype {
    const char *name;
    int bits;
    mxk_dtype ours; /* 0 if the command only copies it */
} stored_dtype;

const stored_dtype *stored_dtype_for(mxk_dtype dtype);

typedef struct input_shard input_shard;

typedef struct stored_tensor {
    const char *name;
    const stored_dtype *dtype;
    json_object *shape; /* an array of integers, of any length */
    int64_t elements, bytes;
    int64_t offset;          /* in the file */
    const input_shard *file; /* NULL for one that is to be written */
} stored_tensor;

int64_t st_rank(const stored_tensor *tensor);
int64_t st_dimension(const stored_tensor *tensor, int64_t index);

/* f32, f16 or bf16. */
static inline bool is_float_tensor(const stored_tensor *tensor) {
    return tensor->dtype->ours >= MXK_F32 && tensor->dtype->ours <= MXK_BF16;
}

/* Its tensors point to it, so it cannot be copied. */
struct input_shard {
    const char *path;
    int fd;
    int64_t file_bytes;
    file_version version;
    json_object *header;
    json_object *metadata;  /* or NULL */
    stored_tensor *tensors; /* by name */
    size_t count;
};

/* Reads and checks the header. Both complain, and return false, on failure. */
bool open_safetensors(input_shard *reader, const char *path);
bool st_read(const input_shard *reader, int64_t offset, void *bytes, int64_t count);

/* NULL if there is none. */
const stored_tensor *find_in_shard(const input_shard *reader, const char *name);

/* Also after open_safetensors failed. */
void st_close(input_shard *reader);

/* A tensor to be written. It takes over `name` and `shape`, until st_release. */
stored_tensor st_new_tensor(char *name, const stored_dtype *dtype, json_object *shape);
json_object *st_new_shape(int rank, const int64_t *sizes);
void st_release(stored_tensor *tensor);

/* All of a file that comes before its data. */
typedef struct file_header {
    char *bytes;
    int64_t length, file_bytes;
} file_header;

/* Sorts the tensors into their order in the file, and sets their offsets. `metadata` gains a format
 * if it has none. The caller frees the bytes. */
file_header lay_out_safetensors(stored_tensor **tensors, size_t count, json_object *metadata);

#endif
