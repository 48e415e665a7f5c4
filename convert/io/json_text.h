/* json-c, as the command uses it. Running out of memory is fatal. */
#ifndef MXKIT_CONVERT_JSON_TEXT_H
#define MXKIT_CONVERT_JSON_TEXT_H

#include <json.h>
#include <stdbool.h>

/* The limit of a safetensors header, which serves for config.json and the index too. */
enum { JSON_MAX_BYTES = 100000000 };

/* The byte order mark, with which Windows editors start a file. */
#define UTF8_MARK "\xEF\xBB\xBF"

/* The object in `length` bytes that a NUL follows. Else complains of `what` in `path`, and is NULL.
 */
json_object *parse_object(const char *text, int length, const char *path, const char *what);

json_object *new_object(void);
json_object *new_array(void);

/* These take over the value, and return it. */
json_object *put(json_object *object, const char *key, json_object *value);
json_object *append(json_object *array, json_object *value);

void append_text(json_object *array, const char *text);
void put_text(json_object *object, const char *key, const char *text);
void put_int(json_object *object, const char *key, int64_t value);
void put_flag(json_object *object, const char *key, bool value);
/* To six digits. NaN and Inf become null. */
void put_real(json_object *object, const char *key, double value);

/* Whether `object` has that string under that key. It may be NULL, or no object. */
bool has_text(json_object *object, const char *key, const char *text);

static inline const char *text_at(json_object *array, size_t index) {
    return json_object_get_string(json_object_array_get_idx(array, index));
}

/* The text lasts as long as the object. */
const char *compact_json(json_object *object);
const char *indented_json(json_object *object);

/* Writes it to standard output, and releases it. */
void print_json(json_object *object);

#endif
