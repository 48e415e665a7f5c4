/* What the command says. Names come from files, so control characters are written as \xNN. */
#ifndef MXKIT_CLI_MESSAGES_H
#define MXKIT_CLI_MESSAGES_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <mxkit/status.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { EXIT_USAGE = 2 };

/* Whether UTF-8 text starts with one, whose code is then its second byte. */
static inline bool is_c1_control(const unsigned char *text) {
    return text[0] == 0xC2 && text[1] >= 0x80 && text[1] < 0xA0;
}

/* A line on standard output. */
void say(const char *format, ...) PRINTF_LIKE;

/* A line on standard error. */
void complain(const char *format, ...) PRINTF_LIKE;

/* On a terminal, replaces the last line of standard error; "" clears it. Any other line clears it
 * too. */
void show_status(const char *text);

/* Complain, and exit with EXIT_FAILURE or EXIT_USAGE. */
_Noreturn void fatal(const char *format, ...) PRINTF_LIKE;
_Noreturn void fatal_usage(const char *format, ...) PRINTF_LIKE;

/* Fatal unless a library call succeeded, or an allocation did. */
void require_ok(mxk_status status);
void *require_memory(void *pointer) __attribute__((returns_nonnull));

/* Such as "12.3 MB", in powers of ten. */
typedef struct size_text {
    char text[32];
} size_text;
size_text format_size(double bytes);

/* A new string. */
char *format_text(const char *format, ...) PRINTF_LIKE __attribute__((returns_nonnull));
char *format_list(const char *format, va_list list)
    __attribute__((format(printf, 1, 0), returns_nonnull));

#endif
