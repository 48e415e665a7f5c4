/* Carries out the tasks of one shard. */
#ifndef MXKIT_CONVERT_SHARD_H
#define MXKIT_CONVERT_SHARD_H

#include "plan/conversion.h"

/* Into the output file, which is open. It may also read other shards of the input. */
void write_shard(conversion *run, const output_shard *shard, const worker_pool *pool);

/* What a run has done. */
typedef struct outcome {
    int written, reused; /* shards */
    int64_t bytes_read;
    bool is_complete; /* no other part is still to come */
} outcome;

#endif
