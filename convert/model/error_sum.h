/* How far some values are from their originals. */
#ifndef MXKIT_CONVERT_ERROR_SUM_H
#define MXKIT_CONVERT_ERROR_SUM_H

#include <mxkit/mxkit.h>

typedef struct error_sum {
    double error, signal; /* sums of squares */
} error_sum;

/* `original` is a contiguous vector of floats. Equal infinities, and two NaNs, count as nothing. */
void add_error(error_sum *sum, mxk_isa isa, const mxk_tensor *original, const float *other);

/* Any thread may call this. */
void merge_error(error_sum *sum, error_sum part);

/* The RMS of the error over that of the originals. Inf if only they are all zero, or if one side
 * alone is not finite. */
double relative_error(error_sum sum);

#endif
