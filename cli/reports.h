/* Reads the converter's reports, and prints one as it is. */
#ifndef MXKIT_CLI_REPORTS_H
#define MXKIT_CLI_REPORTS_H

#include <math.h>

#include "messages.h"

/* For mxk_callbacks: --json. */
bool print_json(void *state, const mxk_report *report);

static inline json_object *member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

static inline const char *text_of(json_object *object, const char *key) {
    return json_object_get_string(member(object, key));
}

static inline long long integer_of(json_object *object, const char *key) {
    return json_object_get_int64(member(object, key));
}

static inline size_text size_of(json_object *object, const char *key) {
    return format_size((double)integer_of(object, key));
}

static inline const char *shape_text(json_object *tensor) {
    return json_object_to_json_string_ext(member(tensor, "shape"), JSON_C_TO_STRING_PLAIN);
}

/* An error that is not finite is null. */
static inline double percent(json_object *error) {
    return error ? 100 * json_object_get_double(error) : HUGE_VAL;
}

#endif
