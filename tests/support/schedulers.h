/* Schedulers as a host would supply them. */
#ifndef MXKIT_TESTS_SCHEDULERS_H
#define MXKIT_TESTS_SCHEDULERS_H

#include "test.h"

/* Runs the tasks backwards on the calling thread. */
void run_backwards(void *pool, int count, mxk_task_fn *task, void *argument);

/* Gives each task a thread, which ThreadSanitizer can follow. Unless `pool` is NULL, it points at
 * an int that is raised to the most tasks seen. */
void run_on_threads(void *pool, int count, mxk_task_fn *task, void *argument);

/* Any thread count, on either of those or the library's own. */
void schedule_at_random(mxk_context *context);

#endif
