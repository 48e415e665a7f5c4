#include "reports.h"

#include <stdio.h>

/* json-c escapes the C0 controls, but a terminal obeys the C1 ones too. */
static void print_escaped(void *state, const char *json, size_t length) {
    (void)state;
    for (const unsigned char *c = (const unsigned char *)json, *end = c + length; c < end; c++) {
        if (c + 1 < end && is_c1_control(c))
            printf("\\u%04x", *++c);
        else
            putchar(*c);
    }
}

bool print_json(void *state, const mxk_report *report) {
    show_status("");
    const bool is_whole = mxk_report_text(report, print_escaped, state);
    putchar('\n');
    return is_whole;
}
