#include "io/progress.h"

#include <time.h>

static const double PAUSE_SECONDS = 0.05;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void tell_progress(progress *made) {
    const mxk_callbacks *to = made->callbacks;
    if (to->progress && !to->progress(to->state, made->done, made->total)) fail_as_cancelled();
    made->next_time = now() + PAUSE_SECONDS;
}

void add_progress(progress *made, int64_t bytes) {
    made->done += bytes;
    if (pthread_equal(made->thread, pthread_self()) && now() > made->next_time) tell_progress(made);
}
