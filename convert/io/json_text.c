#include "io/json_text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "messages.h"

/* Not with JSON_TOKENER_STRICT, under which json-c 0.18 refuses any text that is not ASCII. */
json_object *parse_object(const char *text, int length, const char *path, const char *what) {
    json_tokener *parser = require_memory(json_tokener_new());
    json_tokener_set_flags(parser, JSON_TOKENER_VALIDATE_UTF8);
    errno = 0;
    json_object *parsed = json_tokener_parse_ex(parser, text, length + 1);
    if (errno == ENOMEM && !parsed) require_memory(NULL); /* which json-c takes for bad syntax */
    enum json_tokener_error error = json_tokener_get_error(parser);
    const size_t at = json_tokener_get_parse_end(parser);
    json_tokener_free(parser);
    if (error == json_tokener_success && at < (size_t)length)
        error = json_tokener_error_parse_unexpected;
    if (error != json_tokener_success)
        complain("%s: %s is not valid JSON in plain UTF-8: %s, at byte %zu", path, what,
                 json_tokener_error_desc(error), at);
    else if (json_object_is_type(parsed, json_type_object))
        return parsed;
    else
        complain("%s: %s is not a JSON object", path, what);
    json_object_put(parsed);
    return NULL;
}

json_object *new_object(void) { return require_memory(json_object_new_object()); }

json_object *new_array(void) { return require_memory(json_object_new_array_ext(2)); }

json_object *put(json_object *object, const char *key, json_object *value) {
    if (json_object_object_add(object, key, value) != 0) require_memory(NULL);
    return value;
}

json_object *append(json_object *array, json_object *value) {
    if (json_object_array_add(array, require_memory(value)) != 0) require_memory(NULL);
    return value;
}

void append_text(json_object *array, const char *text) {
    append(array, json_object_new_string(text));
}

void put_text(json_object *object, const char *key, const char *text) {
    put(object, key, require_memory(json_object_new_string(text)));
}

void put_int(json_object *object, const char *key, int64_t value) {
    put(object, key, require_memory(json_object_new_int64(value)));
}

void put_flag(json_object *object, const char *key, bool value) {
    put(object, key, require_memory(json_object_new_boolean(value)));
}

void put_real(json_object *object, const char *key, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    put(object, key,
        isfinite(value) ? require_memory(json_object_new_double_s(value, text)) : NULL);
}

bool has_text(json_object *object, const char *key, const char *text) {
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) &&
           strcmp(json_object_get_string(value), text) == 0;
}

static const char *to_text(json_object *object, int flags) {
    return require_memory(
        (char *)json_object_to_json_string_ext(object, flags | JSON_C_TO_STRING_NOSLASHESCAPE));
}

const char *compact_json(json_object *object) { return to_text(object, JSON_C_TO_STRING_PLAIN); }

const char *indented_json(json_object *object) {
    return to_text(object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

/* json-c escapes the C0 controls, but a terminal obeys the C1 ones too. */
void print_json(json_object *object) {
    for (const unsigned char *c = (const unsigned char *)indented_json(object); *c; c++) {
        if (is_c1_control(c))
            printf("\\u%04x", *++c);
        else
            putchar(*c);
    }
    putchar('\n');
    json_object_put(object);
}
