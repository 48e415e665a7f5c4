/* What both benchmarks need. */
#ifndef MXKIT_BENCH_TIMING_H
#define MXKIT_BENCH_TIMING_H

#include <mxkit/status.h>

/* In seconds. */
double now(void);

/* Sorts the values. */
double median(double *values, int count);

/* Exits if a call failed. */
void require(mxk_status status);

#endif
