#include "run/worker_pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/common.h"
#include "core/parallel.h"
#include "messages.h"

worker_pool pool_create(const mxk_context *context) {
    enum { MOST = 16 }; /* more would only wait for the files, and each can take 6 MiB */
    worker_pool pool = {context, NULL, (int)mxk_min(context->threads, MOST)};
    pool.workers =
        require_memory(aligned_alloc(alignof(worker), (size_t)pool.count * sizeof(worker)));
    for (int i = 0; i < pool.count; i++) {
        pool.workers[i].context = *context;
        pool.workers[i].context.threads = 1;
    }
    return pool;
}

void pool_destroy(worker_pool *pool) { free(pool->workers); }

typedef struct queue {
    const worker_pool *pool;
    const pool_job *job;
    pthread_mutex_t lock;
    size_t item;
    int64_t index;
} queue;

static bool take_piece(queue *from, size_t *item, int64_t *index) {
    const pool_job *job = from->job;
    pthread_mutex_lock(&from->lock);
    for (; from->item < job->items && from->index == job->count(job->state, from->item);
         from->item++)
        from->index = 0;
    *item = from->item;
    *index = from->index++;
    pthread_mutex_unlock(&from->lock);
    return *item < job->items;
}

static void work(void *argument, int64_t first_worker, int64_t end) {
    (void)end;
    queue *from = argument;
    size_t item;
    for (int64_t index; take_piece(from, &item, &index);)
        from->job->work(from->job->state, item, index, &from->pool->workers[first_worker]);
}

void pool_run(const worker_pool *pool, const pool_job *job) {
    queue pieces = {pool, job, PTHREAD_MUTEX_INITIALIZER, 0, 0};
    mxk_parallel_for(pool->context, pool->count, 1, work, &pieces);
}

piece piece_of(const weight *own, const weight *a, const weight *b, int64_t index, worker *by) {
    const int64_t first = piece_start(a, b, index);
    return (piece){own, first, piece_start(a, b, index + 1) - first, by->buffers, &by->context};
}
