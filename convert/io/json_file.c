/* json-c holds integers in 64 bits and replaces a lone surrogate, where Python, which writes and
 * reads these files, keeps both. So each such value is given its own text to print. */
#include "io/json_file.h"

#include <stdlib.h>
#include <string.h>

#include "io/files.h"
#include "io/text.h"

#define SPACE " \t\r\n"

typedef struct scanner {
    const char *path, *start, *next;
    const json_object *replaced;
} scanner;

/* json-c has accepted the text, but it also takes comments and single quotes. */
static _Noreturn void refuse_here(const scanner *s, const char *why) {
    refuse("%s: %s, at byte %td", s->path, why, s->next - s->start);
}

static bool take(scanner *s, char mark) {
    s->next += strspn(s->next, SPACE);
    const bool found = *s->next == mark;
    s->next += found;
    return found;
}

static void expect(scanner *s, char mark) {
    if (!take(s, mark)) refuse_here(s, "it is not valid JSON");
}

/* A new string with the next string, number or word. */
static char *take_token(scanner *s) {
    const char *first = s->next += strspn(s->next, SPACE);
    if (take(s, '"')) {
        for (; *s->next && *s->next != '"'; s->next++) s->next += *s->next == '\\' && s->next[1];
        expect(s, '"');
    } else {
        s->next += strcspn(s->next, SPACE ",:]}/'");
    }
    if (s->next == first) refuse_here(s, "it is not valid JSON");
    return format_text("%.*s", (int)(s->next - first), first);
}

static json_object *take_member(scanner *s, json_object *object) {
    char *spelling = take_token(s);
    json_object *key = own_json(json_tokener_parse(spelling)), *member = NULL;
    const char *name = key ? json_object_get_string(key) : "";
    if (strlen(name) != (size_t)json_object_get_string_len(key) ||
        (strstr(name, "\xEF\xBF\xBD") && strcasestr(spelling, "\\ud")))
        refuse_here(s,
                    "a key has \\u0000 or half a surrogate pair, which mxkit could not write back");
    json_object_object_get_ex(object, name, &member);
    release(key), release(spelling);
    expect(s, ':');
    return member == s->replaced ? NULL : member;
}

/* After a key that comes twice, `value` is the later one's, and gets its spelling last. */
// NOLINTNEXTLINE(misc-no-recursion): json-c has bounded the depth
static void keep_spelling(scanner *s, json_object *value) {
    if (take(s, '{')) {
        if (take(s, '}')) return;
        do keep_spelling(s, take_member(s, value));
        while (take(s, ','));
        expect(s, '}');
    } else if (take(s, '[')) {
        if (take(s, ']')) return;
        const bool is_array = json_object_is_type(value, json_type_array);
        size_t index = 0;
        do keep_spelling(s, is_array ? json_object_array_get_idx(value, index++) : NULL);
        while (take(s, ','));
        expect(s, ']');
    } else {
        char *spelling = take_token(s);
        if (json_object_is_type(value, json_type_int) ||
            json_object_is_type(value, json_type_string))
            json_object_set_serializer(value, json_object_userdata_to_json_string,
                                       require_memory(strdup(spelling)), json_object_free_userdata);
        release(spelling);
    }
}

json_object *read_json_file(const char *path, const char *replaced_key, file_version *version) {
    const input_file *file = open_input(path);
    const int64_t length = file->version.bytes;
    if (length > JSON_MAX_BYTES) refuse("%s is past the limit of %d bytes", path, JSON_MAX_BYTES);
    *version = file->version;
    char *bytes = new_memory((size_t)length + 1, 1);
    read_input(file, 0, bytes, length);

    const char *text = starts_with(bytes, UTF8_MARK) ? bytes + strlen(UTF8_MARK) : bytes;
    if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF") ||
        (length > 1 && !bytes[0] != !bytes[1]))
        refuse("%s is in UTF-16 or UTF-32, which no loader reads; save it as UTF-8", path);
    json_object *object = parse_object(text, (int)(bytes + length - text), path, "it");
    json_object *replaced = replaced_key ? json_object_object_get(object, replaced_key) : NULL;
    keep_spelling(&(scanner){path, bytes, text, replaced}, object);
    release(bytes), release(file);
    return object;
}
