/* Strings. */
#ifndef MXKIT_CONVERT_TEXT_H
#define MXKIT_CONVERT_TEXT_H

#include "io/scope.h"

char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *ending);

/* Whether `word` is among some words, each of which has a space on both sides. */
bool is_listed(const char *word, const char *words);

/* For qsort, on an array of strings. */
int by_text(const void *a, const void *b);

#endif
