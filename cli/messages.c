#include "messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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
    if (showing || *text) fprintf(stderr, "\r%s\033[K", text);
    showing = *text;
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format,
                                                             va_list list) {
    char *text;
    if (vasprintf(&text, format, list) < 0) {
        fputs("mxkit: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    show_status("");
    if (stream == stderr) fputs("mxkit: ", stream);
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        const bool c1_control = is_c1_control(c);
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
    WRITE_LINE(stderr);
    exit(EXIT_FAILURE);
}

static _Noreturn void exit_for_usage(void) {
    fputs("See mxkit --help.\n", stderr);
    exit(EXIT_USAGE);
}

void fatal_usage(const char *format, ...) {
    WRITE_LINE(stderr);
    exit_for_usage();
}

void exit_unless_ok(mxk_status status) {
    if (status != MXK_OK) fatal("%s", mxk_last_error());
}

void exit_unless_done(mxk_convert_result result) {
    if (result.status == MXK_CONVERT_OK) return;
    complain("%s", result.message ? result.message : "out of memory");
    free(result.message);
    if (result.status == MXK_CONVERT_BAD_OPTION) exit_for_usage();
    exit(EXIT_FAILURE);
}
