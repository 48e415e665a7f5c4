/* Threads that share out the pieces of many weights, so that small ones keep them all busy too. */
#ifndef MXKIT_CONVERT_WORKER_POOL_H
#define MXKIT_CONVERT_WORKER_POOL_H

#include "run/pieces.h"

/* What one thread has. */
typedef struct worker {
    piece_buffers buffers[2];
    mxk_context context; /* of one thread */
    progress *progress;
} worker;

typedef struct worker_pool {
    const mxk_context *context;
    worker *workers;
    int count;
} worker_pool;

worker_pool pool_create(const mxk_context *context, progress *made);

/* Some items, each with any number of pieces. */
typedef struct pool_job {
    void *state;
    size_t items;
    int64_t (*count)(void *state, size_t item);
    void (*work)(void *state, size_t item, int64_t index, worker *by);
} pool_job;

/* If a piece fails, no more are begun, and this fails too. */
void pool_run(const worker_pool *pool, const pool_job *job);

/* Piece `index` of `own`, which is one of `a` and `b`, in that worker's first buffers. */
piece piece_of(const weight *own, const weight *a, const weight *b, int64_t index, worker *by);

#endif
