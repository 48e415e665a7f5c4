/* How far quantised values are from their originals. */
#ifndef MXKIT_CLI_ERROR_SUM_H
#define MXKIT_CLI_ERROR_SUM_H

#include <mxkit/tensor.h>

typedef struct error_sum {
    double error, signal; /* sums of squares */
} error_sum;

/* `original` is contiguous, with a multiple of 32 elements. */
void add_error(error_sum *sum, const mxk_tensor *original, const float *decoded);

/* The RMS of the error over that of the originals. */
double relative_error(error_sum sum);

#endif
