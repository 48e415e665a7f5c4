/* Times a workload on each tier, interleaved with its ceiling, so that both see the same machine. */
#ifndef MXKIT_BENCH_MEASURE_H
#define MXKIT_BENCH_MEASURE_H

#include "cases.h"
#include "core/machine.h"

/* Each figure is a median over rounds. */
typedef struct timing {
    double seconds;
    double share;  /* the ceiling's time over ours, within one round */
    double cycles; /* per 32 elements, at the clock rate of that round */
} timing;

typedef struct measurement {
    double ceiling_bytes_per_second;
    timing tiers[MXK_ISA_COUNT];
} measurement;

/* Measures the tiers whose bit is set in `tiers`. */
measurement measure(const workload *work, unsigned tiers, int threads, int rounds);

enum { MAX_ROUNDS = 101 };

#endif
