/* What the command says. Names come from files, so control characters are written as \xNN. */
#ifndef MXKIT_CLI_REPORT_H
#define MXKIT_CLI_REPORT_H

#include <stdbool.h>
#include <stddef.h>

#include <mxkit/status.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { EXIT_USAGE = 2 };

/* A line on standard output. */
void say(const char *format, ...) PRINTF_LIKE;

/* A line on standard error. */
void complain(const char *format, ...) PRINTF_LIKE;

/* Complain, and exit with EXIT_FAILURE or EXIT_USAGE. */
_Noreturn void fatal(const char *format, ...) PRINTF_LIKE;
_Noreturn void fatal_usage(const char *format, ...) PRINTF_LIKE;

/* Fatal unless a library call succeeded, or an allocation did. */
void require_ok(mxk_status status);
void *require_memory(void *pointer) __attribute__((returns_nonnull));

/* A new string. */
char *format_text(const char *format, ...) PRINTF_LIKE __attribute__((returns_nonnull));

#endif
