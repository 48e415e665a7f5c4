/* What the command says. Names come from files, so control characters are written as \xNN. */
#ifndef MXKIT_CLI_MESSAGES_H
#define MXKIT_CLI_MESSAGES_H

#include "convert.h"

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

/* Each is fatal unless that call of the kernel library, or of the converter, succeeded. */
void exit_unless_ok(mxk_status status);
void exit_unless_done(mxk_convert_result result);

/* Such as "12.3 MB", in powers of ten. */
typedef struct size_text {
    char text[32];
} size_text;
size_text format_size(double bytes);

#endif
