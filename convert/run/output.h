/* Carries out a plan: writes one file, a model folder, or one part's share of a folder. */
#ifndef MXKIT_CONVERT_OUTPUT_H
#define MXKIT_CONVERT_OUTPUT_H

#include "plan/conversion.h"

/* What a run has done. */
typedef struct outcome {
    int written, reused; /* shards */
    bool is_complete;    /* no other part is still to come */
} outcome;

/* A dry run writes nothing, but refuses any OUT that the run would. */
outcome write_output(conversion *run);

#endif
