#include "harness.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[4096], output[1 << 16];

int enter_folder(void **state) {
    snprintf(folder, sizeof folder, "%s/scratch-XXXXXX", TEST_BINARY_DIR);
    return !mkdtemp(folder) || chdir(folder) || restart_random(state);
}

int leave_folder(void **state) {
    expect_run("rm -rf ./*", 0, "");
    return chdir("..") || rmdir(folder) || free_guarded_after_test(state);
}

void expect_run(const char *command, int status, const char *words) {
    char line[4096];
    snprintf(line, sizeof line, "PATH='%s':$PATH; { %s; } 2>&1", COMMAND_DIR, command);
    FILE *pipe = popen(line, "r");
    if (!pipe) FAIL("cannot run %s", command);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    const int ending = pclose(pipe);
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status || !strstr(output, words) ||
        strstr(output, "Sanitizer") || strstr(output, "runtime error"))
        FAIL("%s: expected status %d and \"%s\", got 0x%x and:\n%s", command, status, words, ending,
             output);
}

const char *printed(void) { return output; }

int files_in_folder(void) {
    DIR *listing = opendir(".");
    if (!listing) FAIL("cannot list %s", folder);
    int count = -2; /* . and .. */
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

void write_file(const char *path, const char *header, const void *data, int64_t bytes) {
    FILE *file = fopen(path, "wb");
    if (!file) FAIL("cannot write %s", path);
    const uint64_t length = strlen(header);
    fwrite(&length, sizeof length, 1, file);
    for (const char *c = header; *c; c++) fputc(*c == '\'' ? '"' : *c, file);
    if (data) fwrite(data, 1, (size_t)bytes, file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(truncate(path, (off_t)(sizeof length + length) + bytes), 0);
}

void write_tensors(const char *path, const test_tensor *tensors, int count) {
    char header[8192] = "{";
    int64_t end = 0;
    for (const test_tensor *t = tensors; t < tensors + count; t++) {
        const size_t used = strlen(header);
        snprintf(header + used, sizeof header - used,
                 "'%s':{'dtype':'%s','shape':%s,'data_offsets':[%" PRId64 ",%" PRId64 "]},\r\n",
                 t->name, t->dtype, t->shape, end, end + t->bytes);
        end += t->bytes;
    }
    const size_t used = strlen(header);
    snprintf(header + used, sizeof header - used, "'__metadata__':{'note':'a/b é'}}%s",
             used % 2 ? "" : " ");
    write_file(path, header, NULL, 0);
    FILE *file = fopen(path, "r+b");
    if (!file) FAIL("cannot write %s", path);
    int64_t at = 8 + (int64_t)strlen(header);
    for (const test_tensor *t = tensors; t < tensors + count; at += t++->bytes) {
        fseek(file, at, SEEK_SET);
        if (t->data) fwrite(t->data, 1, (size_t)t->bytes, file);
    }
    assert_int_equal(fclose(file), 0);
    assert_int_equal(truncate(path, at), 0);
}

static const char *field_text(json_object *object, const char *key) {
    return json_object_to_json_string_ext(json_object_object_get(object, key),
                                          JSON_C_TO_STRING_NOSLASHESCAPE);
}

static void expect_tensor(json_object *header, const uint8_t *data, const test_tensor *t) {
    json_object *entry = json_object_object_get(header, t->name);
    if (!entry) FAIL("there is no tensor %s", t->name);
    assert_string_equal(json_object_get_string(json_object_object_get(entry, "dtype")), t->dtype);
    assert_string_equal(field_text(entry, "shape"), t->shape);
    json_object *offsets = json_object_object_get(entry, "data_offsets");
    const int64_t begin = json_object_get_int64(json_object_array_get_idx(offsets, 0));
    assert_int_equal(json_object_get_int64(json_object_array_get_idx(offsets, 1)) - begin,
                     t->bytes);
    assert_int_equal(begin % (strstr(t->dtype, "64")   ? 8
                              : strstr(t->dtype, "32") ? 4
                              : strstr(t->dtype, "16") ? 2
                                                       : 1),
                     0);
    assert_bytes(data + begin, t->data ? t->data : memset(guarded(t->bytes), 0, (size_t)t->bytes),
                 t->bytes, t->name);
}

void expect_tensors(const char *path, const test_tensor *tensors, int count) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0) FAIL("cannot read %s", path);
    uint8_t *bytes = guarded(status.st_size);
    assert_int_equal(fread(bytes, 1, (size_t)status.st_size, file), status.st_size);
    fclose(file);

    int64_t length;
    memcpy(&length, bytes, sizeof length);
    assert_int_equal(length % 8, 0);
    char *text = strndup((char *)bytes + 8, (size_t)length);
    json_object *header = json_tokener_parse(text);
    free(text);
    assert_int_equal(json_object_object_length(header), count + 1);
    assert_string_equal(field_text(header, "__metadata__"),
                        "{\"note\":\"a/b é\",\"format\":\"pt\"}");
    int64_t end = 8 + length;
    for (const test_tensor *t = tensors; t < tensors + count; end += t++->bytes)
        expect_tensor(header, bytes + 8 + length, t);
    assert_int_equal(end, status.st_size);
    json_object_put(header);
}
