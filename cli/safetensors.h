/* The safetensors format: a little-endian u64, that many bytes of JSON, and the tensors' data. */
#ifndef MXKIT_CLI_SAFETENSORS_H
#define MXKIT_CLI_SAFETENSORS_H

#include <mxkit/tensor.h>

#include "file_version.h"
#include "json_text.h"

enum { ST_LENGTH_BYTES = 8 };

typedef struct st_dtype {
    const char *name;
    int bits;
    mxk_dtype ours; /* 0 if the command only copies it */
} st_dtype;

const st_dtype *st_dtype_for(mxk_dtype dtype);

typedef struct st_reader st_reader;

typedef struct st_tensor {
    const char *name;
    const st_dtype *dtype;
    json_object *shape; /* an array of integers, of any length */
    int64_t elements, bytes;
    int64_t offset;        /* in the file */
    const st_reader *file; /* NULL for one that is to be written */
} st_tensor;

int64_t st_rank(const st_tensor *tensor);
int64_t st_dimension(const st_tensor *tensor, int64_t index);

/* f32, f16 or bf16. */
static inline bool st_is_float(const st_tensor *tensor) {
    return tensor->dtype->ours >= MXK_F32 && tensor->dtype->ours <= MXK_BF16;
}

/* Its tensors point to it, so it cannot be copied. */
struct st_reader {
    const char *path;
    int fd;
    int64_t file_bytes;
    file_version version;
    json_object *header;
    json_object *metadata; /* or NULL */
    st_tensor *tensors;    /* by name */
    size_t count;
};

/* Reads and checks the header. Both complain, and return false, on failure. */
bool st_open(st_reader *reader, const char *path);
bool st_read(const st_reader *reader, int64_t offset, void *bytes, int64_t count);

/* NULL if there is none. */
const st_tensor *st_find(const st_reader *reader, const char *name);

/* Also after st_open failed. */
void st_close(st_reader *reader);

/* A tensor to be written. It takes over `name` and `shape`, until st_release. */
st_tensor st_new_tensor(char *name, const st_dtype *dtype, json_object *shape);
json_object *st_new_shape(int rank, const int64_t *sizes);
void st_release(st_tensor *tensor);

/* All of a file that comes before its data. */
typedef struct st_header {
    char *bytes;
    int64_t length, file_bytes;
} st_header;

/* Sorts the tensors into their order in the file, and sets their offsets. `metadata` gains a format
 * if it has none. The caller frees the bytes. */
st_header st_lay_out(st_tensor **tensors, size_t count, json_object *metadata);

#endif
