#include "run/worker_pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/common.h"
#include "core/parallel.h"

worker_pool pool_create(const mxk_context *context, progress *made) {
    enum { MOST = 16 }; /* more would only wait for the files, and each can take 6 MiB */
    worker_pool pool = {context, NULL, (int)mxk_min(context->threads, MOST)};
    pool.workers = own(aligned_alloc(alignof(worker), (size_t)pool.count * sizeof(worker)), free);
    for (int i = 0; i < pool.count; i++) {
        pool.workers[i].context = *context;
        pool.workers[i].context.threads = 1;
        pool.workers[i].progress = made;
    }
    return pool;
}

typedef struct queue {
    const worker_pool *pool;
    const pool_job *job;
    pthread_mutex_t lock;
    size_t item;
    int64_t index;
    mxk_convert_result failure; /* the first */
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

typedef struct thread_work {
    queue *from;
    worker *by;
} thread_work;

static void work_until_empty(void *argument) {
    const thread_work *own = argument;
    const pool_job *job = own->from->job;
    size_t item;
    for (int64_t index; take_piece(own->from, &item, &index);)
        job->work(job->state, item, index, own->by);
}

/* A failure cannot jump from one thread to another, so each has a scope. */
static void work(void *argument, int64_t first_worker, int64_t end) {
    (void)end;
    queue *from = argument;
    const mxk_convert_result result =
        attempt(work_until_empty, &(thread_work){from, &from->pool->workers[first_worker]});
    if (result.status == MXK_CONVERT_OK) return;
    pthread_mutex_lock(&from->lock);
    from->item = from->job->items;
    if (from->failure.status == MXK_CONVERT_OK)
        from->failure = result;
    else
        free(result.message);
    pthread_mutex_unlock(&from->lock);
}

void pool_run(const worker_pool *pool, const pool_job *job) {
    queue pieces = {.pool = pool, .job = job, .lock = PTHREAD_MUTEX_INITIALIZER};
    mxk_parallel_for(pool->context, pool->count, 1, work, &pieces);
    if (pieces.failure.status != MXK_CONVERT_OK) fail_with(pieces.failure);
}

piece piece_of(const weight *own, const weight *a, const weight *b, int64_t index, worker *by) {
    const int64_t first = piece_start(a, b, index);
    return (piece){own,         first,        piece_start(a, b, index + 1) - first,
                   by->buffers, &by->context, NULL};
}
