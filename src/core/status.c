#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for two shapes of full rank, or for every valid name, and the words around them. */
static _Thread_local char message[1024];

const char *mxk_last_error(void) { return message; }

void mxk_set_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

void mxk_prefix_message(const char *function) {
    char cause[sizeof message];
    memcpy(cause, message, sizeof cause);
    mxk_set_message("%s: %s", function, cause);
}
