#include "report.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *require_memory(void *pointer) {
    if (pointer) return pointer;
    fputs("mxkit: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format, va_list list) {
    char *text;
    return require_memory(vasprintf(&text, format, list) < 0 ? NULL : text);
}

char *format_text(const char *format, ...) {
    va_list list;
    va_start(list, format);
    char *text = format_list(format, list);
    va_end(list);
    return text;
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format,
                                                             va_list list) {
    char *text = format_list(format, list);
    if (stream == stderr) fputs("mxkit: ", stream);
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        const bool c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0; /* in UTF-8 */
        c += c1_control;
        fprintf(stream, c1_control || *c < ' ' || *c == 0x7F ? "\\x%02x" : "%c", *c);
    }
    fputc('\n', stream);
    free(text);
}

#define WRITE_LINE(stream)            \
    va_list list;                     \
    va_start(list, format);           \
    write_line(stream, format, list); \
    va_end(list)

void say(const char *format, ...) { WRITE_LINE(stdout); }

void complain(const char *format, ...) { WRITE_LINE(stderr); }

void fatal(const char *format, ...) {
    /* Only one thread may exit. Any other that fails waits here for the end. */
    static pthread_mutex_t exiting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&exiting);
    WRITE_LINE(stderr);
    exit(EXIT_FAILURE);
}

void fatal_usage(const char *format, ...) {
    WRITE_LINE(stderr);
    fputs("See mxkit --help.\n", stderr);
    exit(EXIT_USAGE);
}

void require_ok(mxk_status status) {
    if (status != MXK_OK) fatal("%s", mxk_last_error());
}
