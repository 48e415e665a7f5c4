/* What the micro-kernels of SwiGLU are given. */
#ifndef MXKIT_CPU_SWIGLU_KERNELS_H
#define MXKIT_CPU_SWIGLU_KERNELS_H

#include "jobs/swiglu.h"

/* `count` elements of each operand. */
typedef struct mxk_gate_run {
    const uint8_t *gate, *up;
    int64_t count;
    /* They take turns in one array, and so do their gradients. Otherwise each is dense. */
    bool interleaved;
    bool stream;  /* the results are to go around the cache */
    int64_t next; /* bytes from each operand to what is read later, to prefetch */
} mxk_gate_run;

#endif
