#include "core/parallel.h"

#include "core/common.h"
#include "core/fpenv.h"
#include "core/platform.h"

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

static int thread_limit = 1;

/* libgomp hangs in a forked child once the parent has used its pool, whoever used it. So the child
 * runs serially, whether the library was loaded before the fork or after it. */
static void after_fork_in_child(void) { thread_limit = 1; }

__attribute__((constructor)) static void on_load(void) {
    if (!mxk_is_forked_child() && pthread_atfork(NULL, NULL, after_fork_in_child) == 0)
        thread_limit = (int)mxk_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

int mxk_default_threads(void) { return omp_get_max_threads(); }
int mxk_thread_limit(void) { return thread_limit; }

/* The team keeps its size even when there are fewer tasks: libgomp ends the threads that a smaller
 * team leaves out, and the next large call would have to start them again. */
static void run_tasks(int threads, int count, mxk_task_fn *task, void *argument) {
#pragma omp parallel for schedule(static, 1) num_threads(threads)
    for (int i = 0; i < count; i++) task(argument, i);
}

#else

int mxk_default_threads(void) { return 1; }
int mxk_thread_limit(void) { return 1; }

static void run_tasks(int threads, int count, mxk_task_fn *task, void *argument) {
    (void)threads;
    for (int i = 0; i < count; i++) task(argument, i);
}

#endif

typedef struct split {
    mxk_range_fn *body;
    void *argument;
    int64_t share, longer; /* the first `longer` ranges hold share + 1 */
} split;

static void run_range(void *argument, int index) {
    const split *work = argument;
    const int64_t begin = index * work->share + mxk_min(index, work->longer);
    mxk_fpenv saved;
    mxk_fpenv_enter(&saved);
    work->body(work->argument, begin, begin + work->share + (index < work->longer));
    mxk_fpenv_leave(&saved);
}

void mxk_parallel_for(const mxk_context *context, int64_t count, int64_t grain, mxk_range_fn *body,
                      void *argument) {
    if (context->threads == 1 || count < 2 * grain) {
        body(argument, 0, count);
        return;
    }
    const int tasks = (int)mxk_min(context->threads, count / grain);
    split work = {body, argument, count / tasks, count % tasks};
    if (context->parallel_for)
        context->parallel_for(context->pool, tasks, run_range, &work);
    else
        run_tasks(context->threads, tasks, run_range, &work);
}
