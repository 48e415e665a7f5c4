/* A bar with the rate and the time left, if standard error is a terminal. */
#ifndef MXKIT_CLI_PROGRESS_H
#define MXKIT_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* For mxk_callbacks. It never cancels. */
bool draw_progress(void *state, int64_t done, int64_t total);

#endif
