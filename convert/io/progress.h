/* Tells the caller how far the work is, and fails if the caller cancels it. */
#ifndef MXKIT_CONVERT_PROGRESS_H
#define MXKIT_CONVERT_PROGRESS_H

#include <pthread.h>

#include "io/scope.h"

typedef struct progress {
    const mxk_callbacks *callbacks;
    pthread_t thread; /* the caller's */
    int64_t total;    /* bytes of input */
    _Atomic int64_t done;
    double next_time;
} progress;

/* In seconds. */
double now(void);

/* On the caller's thread. */
void tell_progress(progress *made);

/* On any thread. It tells the caller now and then. */
void add_progress(progress *made, int64_t bytes);

#endif
