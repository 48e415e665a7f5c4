/* What quantize and dequantize share: one file streamed into another, a piece at a time. */
#ifndef MXKIT_CLI_CONVERSION_H
#define MXKIT_CLI_CONVERSION_H

#include <stdalign.h>

#include "error_sum.h"
#include "options.h"
#include "safetensors.h"

/* A weight's width is whole blocks, so any run of whole blocks converts alone. Pieces of this size
 * stay in cache from being read to being written. */
enum { PIECE_ELEMENTS = 1 << 17 };

/* What one thread needs to take a piece all the way from one file to the other. */
typedef struct worker {
    alignas(64) uint8_t values[PIECE_ELEMENTS * sizeof(float)];
    uint8_t codes[PIECE_ELEMENTS], scales[PIECE_ELEMENTS / LAYOUT_BLOCK];
    float decoded[PIECE_ELEMENTS];
    error_sum error;
    double kernel_seconds;
    int64_t kernel_bytes;
} worker;

typedef struct conversion {
    const options *given;
    st_reader input;
    bool *selected;     /* for each input, whether it is converted; the command allocates it */
    st_tensor *outputs; /* at most two for each input */
    size_t output_count;
    int64_t output_bytes;
    worker *workers;
    double started;
} conversion;

/* Opens the input. Every failure from here on is fatal. */
void begin_conversion(conversion *run, const options *given);

int worker_count(const conversion *run);

/* Plan the output, by tensors that are copied and new ones, whose names it takes over. */
void plan_copy(conversion *run, const st_tensor *source);
void plan_matrix(conversion *run, char *name, mxk_dtype dtype, int64_t rows, int64_t columns);

/* Ends the planning. */
void open_output(conversion *run);

void copy_tensor(conversion *run, const st_tensor *source, const st_tensor *target);

/* A weight's three tensors: `values` in one file, and the other two in the other. */
typedef struct weight {
    const st_tensor *values, *codes, *scales;
    mxk_mx_params params;
    bool quantizing;
} weight;

/* A piece of a weight, in a worker's buffers. */
typedef struct piece {
    const weight *of;
    worker *by;
    const mxk_context *context; /* of one thread */
    int64_t first;              /* element */
    mxk_tensor values, codes, scales;
} piece;

/* Reads, converts and writes every piece, on all threads. `inspect` sees each before its write. */
void convert_weight(conversion *run, const weight *which, void (*inspect)(const piece *part));

/* Commits the output, and reports its size and the speed. */
void finish_conversion(conversion *run, size_t converted);

void free_conversion(conversion *run);

#endif
