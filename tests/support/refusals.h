/* Checks that a call fails with a status and some words, and leaves `memory` UNWRITTEN. */
#ifndef MXKIT_TESTS_REFUSALS_H
#define MXKIT_TESTS_REFUSALS_H

#include "test.h"

static uint8_t memory[4096];

static void check_refusal(const char *function, mxk_status got, mxk_status status,
                          const char *words) {
    const char *message = mxk_last_error();
    if (got != status || !strstr(message, words) ||
        strncmp(message, function, strlen(function)) != 0)
        FAIL("expected %d and \"%s ... %s\", got %d and \"%s\"", status, function, words, got,
             message);
    for (size_t i = 0; i < sizeof memory; i++) assert_int_equal(memory[i], UNWRITTEN);
}

#define REFUSES(function, arguments, status, words) \
    check_refusal(#function ": ", function arguments, status, words)

#endif
