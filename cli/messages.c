#include "messages.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *require_memory(void *pointer) {
    if (pointer) return pointer;
    fputs("mxkit: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

char *format_list(const char *format, va_list list) {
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

size_text format_size(double bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
    size_text size;
    int unit = 0;
    for (; bytes >= 1000 && unit < 4; unit++) bytes /= 1000;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 2 : 0, bytes, units[unit]);
    return size;
}

void show_status(const char *text) {
    static bool showing;
    flockfile(stderr);
    if (showing || *text) fprintf(stderr, "\r%s\033[K", text);
    showing = *text;
    funlockfile(stderr);
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format,
                                                             va_list list) {
    char *text = format_list(format, list);
    flockfile(stream);
    show_status("");
    if (stream == stderr) fputs("mxkit: ", stream);
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        const bool c1_control = is_c1_control(c);
        c += c1_control;
        fprintf(stream, c1_control || *c < ' ' || *c == 0x7F ? "\\x%02x" : "%c", *c);
    }
    fputc('\n', stream);
    funlockfile(stream);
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
