/* json-c holds integers in 64 bits and replaces a lone surrogate, where Python, which writes and
 * reads these files, keeps both. So each such value is given its own text to print. */
#include "io/json_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/files.h"
#include "messages.h"

#define SPACE " \t\r\n"

typedef struct scanner {
    const char *path, *start, *next;
} scanner;

/* json-c has accepted the text, but it also takes comments and single quotes. */
static _Noreturn void refuse(const scanner *s, const char *why) {
    fatal("%s: %s, at byte %td", s->path, why, s->next - s->start);
}

static bool take(scanner *s, char mark) {
    s->next += strspn(s->next, SPACE);
    const bool found = *s->next == mark;
    s->next += found;
    return found;
}

static void expect(scanner *s, char mark) {
    if (!take(s, mark)) refuse(s, "it is not valid JSON");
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
    if (s->next == first) refuse(s, "it is not valid JSON");
    return require_memory(strndup(first, (size_t)(s->next - first)));
}

static json_object *take_member(scanner *s, json_object *object) {
    char *spelling = take_token(s);
    json_object *key = json_tokener_parse(spelling), *member = NULL;
    const char *name = key ? json_object_get_string(key) : "";
    if (strlen(name) != (size_t)json_object_get_string_len(key) ||
        (strstr(name, "\xEF\xBF\xBD") && strcasestr(spelling, "\\ud")))
        refuse(s, "a key has \\u0000 or half a surrogate pair, which mxkit could not write back");
    json_object_object_get_ex(object, name, &member);
    json_object_put(key);
    free(spelling);
    expect(s, ':');
    return member;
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
            json_object_set_serializer(value, json_object_userdata_to_json_string, spelling,
                                       json_object_free_userdata);
        else
            free(spelling);
    }
}

json_object *read_json_file(const char *path, file_version *version) {
    struct stat status;
    const int fd = open_regular(path, &status);
    if (fd < 0) exit(EXIT_FAILURE);
    if (status.st_size > JSON_MAX_BYTES)
        fatal("%s is past the limit of %d bytes", path, JSON_MAX_BYTES);
    *version = version_of(&status);
    char *bytes = require_memory(calloc((size_t)status.st_size + 1, 1));
    if (!read_fully(fd, path, 0, bytes, status.st_size)) exit(EXIT_FAILURE);
    close(fd);

    const char *text = starts_with(bytes, UTF8_MARK) ? bytes + strlen(UTF8_MARK) : bytes;
    if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF") ||
        (status.st_size > 1 && !bytes[0] != !bytes[1]))
        fatal("%s is in UTF-16 or UTF-32, which no loader reads; save it as UTF-8", path);
    json_object *object = parse_object(text, (int)(bytes + status.st_size - text), path, "it");
    if (!object) exit(EXIT_FAILURE);
    keep_spelling(&(scanner){path, bytes, text}, object);
    free(bytes);
    return object;
}
