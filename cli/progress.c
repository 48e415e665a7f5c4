#include "progress.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "messages.h"

enum { BAR_WIDTH = 24 };
static const double REDRAW_SECONDS = 0.1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_shown;
static double total, done, started, next_draw;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void progress_begin(int64_t bytes) {
    is_shown = bytes > 0 && isatty(STDERR_FILENO);
    total = (double)bytes;
    done = 0;
    started = next_draw = now();
}

static void draw(double seconds) {
    const double share = done < total ? done / total : 1;
    const long left = (long)(seconds * (1 - share) / share + 0.5);
    const int filled = (int)(share * BAR_WIDTH);
    char line[128];
    snprintf(line, sizeof line, "[%.*s%*s] %3.0f%%  %s/s  %ld:%02ld left", filled,
             "########################", BAR_WIDTH - filled, "", 100 * share,
             format_size(done / seconds).text, left / 60, left % 60);
    show_status(line);
}

void progress_add(int64_t bytes) {
    if (!is_shown || bytes == 0) return;
    pthread_mutex_lock(&lock);
    const double time = now();
    done += (double)bytes;
    if (time > next_draw) {
        draw(time - started);
        next_draw = time + REDRAW_SECONDS;
    }
    pthread_mutex_unlock(&lock);
}

void progress_end(void) { show_status(""); }
