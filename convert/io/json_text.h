/* json-c, with values that the scope owns. */
#ifndef MXKIT_CONVERT_JSON_TEXT_H
#define MXKIT_CONVERT_JSON_TEXT_H

#include "io/text.h"

/* The limit of a safetensors header, which serves for config.json and the index too. */
enum { JSON_MAX_BYTES = 100000000 };

/* The byte order mark, with which Windows editors start a file. */
#define UTF8_MARK "\xEF\xBB\xBF"

/* The object in `length` bytes that a NUL follows. A message calls it `what`, in `path`. */
json_object *parse_object(const char *text, int length, const char *path, const char *what);

/* Gives the scope a reference that the caller had. It may be NULL. */
json_object *own_json(json_object *value);

json_object *new_object(void);
json_object *new_array(void);
json_object *new_sizes(int count, const int64_t *sizes);

/* These share the value, and return it. */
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

/* 0 if there is none. */
static inline int64_t int_at(json_object *object, const char *key) {
    return json_object_get_int64(json_object_object_get(object, key));
}

static inline void add_to(json_object *object, const char *key, int64_t amount) {
    put_int(object, key, int_at(object, key) + amount);
}

static inline const char *text_at(json_object *array, size_t index) {
    return json_object_get_string(json_object_array_get_idx(array, index));
}

/* The text lasts as long as the object. */
const char *compact_json(json_object *object);
const char *indented_json(json_object *object);

/* A member at the top of an object, which may be too large to hold in memory. */
typedef struct json_stream {
    const char *key;
    bool is_array; /* or else an object */
    size_t steps;
    /* Adds the items of one step to an empty array or object, in a scope of its own. */
    void (*fill)(const void *source, size_t step, json_object *items);
    const void *source;
} json_stream;

typedef void text_writer(void *state, const char *text, size_t length);

/* Writes what indented_json would, if `object` had that member. */
void stream_json(json_object *object, const json_stream *member, text_writer *write, void *state);

#endif
