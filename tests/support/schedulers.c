#include "schedulers.h"

#include <pthread.h>

void run_backwards(void *pool, int count, mxk_task_fn *task, void *argument) {
    (void)pool;
    while (count-- > 0) task(argument, count);
}

typedef struct worker {
    pthread_t thread;
    mxk_task_fn *task;
    void *argument;
    int index;
} worker;

static void *work(void *argument) {
    const worker *self = argument;
    self->task(self->argument, self->index);
    return NULL;
}

void run_on_threads(void *pool, int count, mxk_task_fn *task, void *argument) {
    worker workers[16];
    int *most = pool;
    if (count > COUNT(workers)) FAIL("%d tasks are too many", count);
    if (most && count > *most) *most = count;
    for (int i = 0; i < count; i++) {
        workers[i] = (worker){.task = task, .argument = argument, .index = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < count; i++) assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
}

void schedule_at_random(mxk_context *context) {
    static mxk_parallel_for_fn *const schedulers[] = {run_backwards, run_on_threads, NULL};
    context->threads = random_between(1, 7);
    context->parallel_for = RANDOM_OF(schedulers);
}
