#include "io/json_text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void drop_reference(void *value) { json_object_put(value); }

json_object *own_json(json_object *value) { return value ? own(value, drop_reference) : NULL; }

/* Not with JSON_TOKENER_STRICT, under which json-c 0.18 refuses any text that is not ASCII. */
json_object *parse_object(const char *text, int length, const char *path, const char *what) {
    json_tokener *parser = require_memory(json_tokener_new());
    json_tokener_set_flags(parser, JSON_TOKENER_VALIDATE_UTF8);
    errno = 0;
    json_object *parsed = json_tokener_parse_ex(parser, text, length + 1);
    const bool lacks_memory = errno == ENOMEM && !parsed; /* which json-c takes for bad syntax */
    enum json_tokener_error error = json_tokener_get_error(parser);
    const size_t at = json_tokener_get_parse_end(parser);
    json_tokener_free(parser);
    if (lacks_memory) fail_for_memory();
    own_json(parsed);
    if (error == json_tokener_success && at < (size_t)length)
        error = json_tokener_error_parse_unexpected;
    if (error != json_tokener_success)
        refuse("%s: %s is not valid JSON in plain UTF-8: %s, at byte %zu", path, what,
               json_tokener_error_desc(error), at);
    if (!json_object_is_type(parsed, json_type_object))
        refuse("%s: %s is not a JSON object", path, what);
    return parsed;
}

json_object *new_object(void) { return own(json_object_new_object(), drop_reference); }

json_object *new_array(void) { return own(json_object_new_array_ext(2), drop_reference); }

/* These two take over a reference. */
static void add_member(json_object *object, const char *key, json_object *value) {
    if (json_object_object_add(object, key, value) == 0) return;
    json_object_put(value);
    fail_for_memory();
}

static void add_item(json_object *array, json_object *value) {
    if (json_object_array_add(array, value) == 0) return;
    json_object_put(value);
    fail_for_memory();
}

json_object *new_sizes(int count, const int64_t *sizes) {
    json_object *array = new_array();
    for (int i = 0; i < count; i++)
        add_item(array, require_memory(json_object_new_int64(sizes[i])));
    return array;
}

json_object *put(json_object *object, const char *key, json_object *value) {
    add_member(object, key, json_object_get(value));
    return value;
}

json_object *append(json_object *array, json_object *value) {
    add_item(array, json_object_get(value));
    return value;
}

void append_text(json_object *array, const char *text) {
    add_item(array, require_memory(json_object_new_string(text)));
}

void put_text(json_object *object, const char *key, const char *text) {
    add_member(object, key, require_memory(json_object_new_string(text)));
}

void put_int(json_object *object, const char *key, int64_t value) {
    add_member(object, key, require_memory(json_object_new_int64(value)));
}

void put_flag(json_object *object, const char *key, bool value) {
    add_member(object, key, require_memory(json_object_new_boolean(value)));
}

void put_real(json_object *object, const char *key, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    add_member(object, key,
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

typedef struct stream_step {
    const json_stream *member;
    text_writer *write;
    void *state;
    size_t index;
    bool has_items;
} stream_step;

/* json-c prints the items at their real depth, between two lines that open and two that close. */
static void write_step(void *argument) {
    stream_step *step = argument;
    const json_stream *member = step->member;
    json_object *outer = new_object(), *items = member->is_array ? new_array() : new_object();
    member->fill(member->source, step->index, put(outer, "", items));
    if (member->is_array ? !json_object_array_length(items) : !json_object_object_length(items))
        return;
    const char *first = strchr(indented_json(outer) + strlen("{\n"), '\n');
    if (step->has_items) step->write(step->state, ",", 1);
    step->write(step->state, first, strlen(first) - strlen("\n  ]\n}"));
    step->has_items = true;
}

/* A stand-in shows where the member goes. No JSON has that byte at the end of a line. */
void stream_json(json_object *object, const json_stream *member, text_writer *write, void *state) {
    static char stand_in[] = "\xFF\n";
    json_object_set_serializer(put(object, member->key, new_object()),
                               json_object_userdata_to_json_string, stand_in, NULL);
    const char *text = indented_json(object), *at = require_memory(strstr(text, stand_in));
    write(state, text, (size_t)(at - text));
    write(state, member->is_array ? "[" : "{", 1);
    for (stream_step step = {member, write, state, 0, false}; step.index < member->steps;
         step.index++)
        in_scope(write_step, &step);
    write(state, member->is_array ? "\n  ]" : "\n  }", strlen("\n  ]"));
    at += strlen(stand_in);
    write(state, at, strlen(at));
    json_object_object_del(object, member->key);
}
