/* Carries out the tasks of one shard. */
#ifndef MXKIT_CONVERT_SHARD_H
#define MXKIT_CONVERT_SHARD_H

#include "run/worker_pool.h"

/* Into a file that is open. Fails if the input's shards that it drew on have changed meanwhile. */
void write_shard(const conversion *run, const output_shard *shard, const worker_pool *pool,
                 output_file *file);

#endif
