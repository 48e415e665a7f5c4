#include "vectors.h"

#include <unistd.h>

#include "messages.h"

json_object *field(json_object *object, const char *key) {
    json_object *value = json_object_object_get(object, key);
    if (!value) FAIL("a case has no %s", key);
    return value;
}

const char *text(json_object *object, const char *key) {
    return json_object_get_string(field(object, key));
}

int number(json_object *object, const char *key) { return json_object_get_int(field(object, key)); }

mxk_tensor load(const input_shard *file, json_object *one_case, const char *part) {
    char *name = format_text("%s/%s", text(one_case, "name"), part);
    const stored_tensor *tensor = find_in_shard(file, name);
    free(name);
    if (!tensor) FAIL("a case has no %s", part);
    int64_t shape[MXK_MAX_RANK];
    for (int d = 0; d < st_rank(tensor); d++) shape[d] = st_dimension(tensor, d);
    mxk_tensor view = mxk_contiguous(NULL, tensor->dtype->ours, (int)st_rank(tensor), shape);
    allocate(&view);
    assert_true(st_read(file, tensor->offset, view.data, tensor->bytes));
    return view;
}

void check_each_case(const char *name, size_t expected_cases, case_check *check) {
    const char *folder = getenv("MXKIT_VECTORS");
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
    if (access(path, F_OK) != 0) {
        print_message("there is no %s\n", path);
        exit(SKIP_STATUS);
    }
    input_shard file;
    assert_true(open_safetensors(&file, path));
    json_object *cases = json_tokener_parse(text(file.metadata, "cases"));
    assert_int_equal(json_object_array_length(cases), expected_cases);
    for (size_t i = 0; i < expected_cases; i++) {
        check(&file, json_object_array_get_idx(cases, i));
        free_guarded();
    }
    json_object_put(cases);
    st_close(&file);
}
