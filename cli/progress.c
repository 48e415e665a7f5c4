#include "progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "messages.h"

enum { BAR_WIDTH = 24 };

static double seconds_since_first_call(void) {
    static struct timespec first;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    if (!first.tv_sec && !first.tv_nsec) first = time;
    return (double)(time.tv_sec - first.tv_sec) + (double)(time.tv_nsec - first.tv_nsec) * 1e-9;
}

bool draw_progress(void *state, int64_t done, int64_t total) {
    (void)state;
    if (!total || !isatty(STDERR_FILENO)) return true;
    const double seconds = seconds_since_first_call();
    if (!done || seconds == 0) return true;
    const double share = done < total ? (double)done / (double)total : 1;
    const long left = (long)(seconds * (1 - share) / share + 0.5);
    const int filled = (int)(share * BAR_WIDTH);
    char line[128];
    snprintf(line, sizeof line, "[%.*s%*s] %3.0f%%  %s/s  %ld:%02ld left", filled,
             "########################", BAR_WIDTH - filled, "", 100 * share,
             format_size((double)done / seconds).text, left / 60, left % 60);
    show_status(line);
    return true;
}
