#include "vectors.h"

#include <unistd.h>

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

    if (!tensor) FAIL("a case has no %s", part);
    mxk_tensor view = mxk_contiguous(NULL, tensor->dtype->ours, tensor->rank, tensor->shape);
    allocate(&view);
    read_tensor(tensor, 0, view.data, tensor->bytes);
    return view;
}

typedef struct case_file {
    const char *path;
    size_t expected_cases;
    case_check *check;
} case_file;

static void check_file(void *argument) {
    const case_file *given = argument;
    input_shard file;
    open_safetensors(&file, given->path);
    json_object *cases = own_json(json_tokener_parse(text(file.metadata, "cases")));
    assert_int_equal(json_object_array_length(cases), given->expected_cases);
    for (size_t i = 0; i < given->expected_cases; i++) {
        given->check(&file, json_object_array_get_idx(cases, i));
        free_guarded();
    }
}

void check_each_case(const char *name, size_t expected_cases, case_check *check) {
    const char *folder = getenv("MXKIT_VECTORS");
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
    if (access(path, F_OK) != 0) {
        print_message("there is no %s\n", path);
        exit(SKIP_STATUS);
    }
    const mxk_convert_result result =
        attempt(check_file, &(case_file){path, expected_cases, check});
    if (result.status != MXK_CONVERT_OK) FAIL("%s", result.message);
}
