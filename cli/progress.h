/* A bar with the rate and the time left, if standard error is a terminal. */
#ifndef MXKIT_CLI_PROGRESS_H
#define MXKIT_CLI_PROGRESS_H

#include <stdint.h>

/* In seconds. */
double now(void);

/* `bytes` of input are to be read. */
void progress_begin(int64_t bytes);

/* Any thread may call this. */
void progress_add(int64_t bytes);

void progress_end(void);

#endif
