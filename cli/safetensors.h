/* The safetensors format: a little-endian u64, that many bytes of JSON, and the tensors' data. */
#ifndef MXKIT_CLI_SAFETENSORS_H
#define MXKIT_CLI_SAFETENSORS_H

#include <json.h>
#include <mxkit/tensor.h>

enum { ST_LENGTH_BYTES = 8, ST_MAX_HEADER_BYTES = 100000000 };

typedef struct st_dtype {
    const char *name;
    int bits;
    mxk_dtype ours; /* 0 if mxkit has no such dtype */
} st_dtype;

const st_dtype *st_dtype_for(mxk_dtype dtype);

typedef struct st_tensor {
    const char *name;
    const st_dtype *dtype;
    json_object *shape; /* an array of integers, of any length */
    int64_t elements, bytes;
    int64_t offset; /* in the file */
} st_tensor;

int64_t st_rank(const st_tensor *tensor);
int64_t st_dimension(const st_tensor *tensor, int64_t index);

typedef struct st_reader {
    const char *path;
    int fd;
    int64_t file_bytes;
    json_object *header;
    json_object *metadata; /* or NULL */
    st_tensor *tensors;    /* by name */
    size_t count;
} st_reader;

/* Reads and checks the header. Both complain, and return false, on failure. */
bool st_open(st_reader *reader, const char *path);
bool st_read(const st_reader *reader, int64_t offset, void *bytes, int64_t count);

/* NULL if there is none. */
const st_tensor *st_find(const st_reader *reader, const char *name);

/* Also after st_open failed. */
void st_close(st_reader *reader);

/* Sets each tensor's offset, writes the header to the output file, and returns the size that the
 * file will have. `metadata` may be NULL. */
int64_t st_write_header(st_tensor *tensors, size_t count, json_object *metadata);

/* A matrix for st_write_header. The caller releases its shape. */
st_tensor st_new_matrix(const char *name, mxk_dtype dtype, int64_t rows, int64_t columns);

#endif
