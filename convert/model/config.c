#include "model/config.h"

#include <stdlib.h>
#include <string.h>

#include "io/text.h"

json_object *config_value(json_object *config, const char *key) {
    json_object *value = json_object_object_get(config, key);
    return value ? value
                 : json_object_object_get(json_object_object_get(config, "text_config"), key);
}

// NOLINTNEXTLINE(misc-no-recursion): json-c has bounded the depth
static void collect(json_object *value, const char *key, json_object *found) {
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            collect(json_object_array_get_idx(value, i), key, found);
    } else if (json_object_is_type(value, json_type_object)) {
        if (json_object_object_get_ex(value, key, NULL)) append(found, value);
        json_object_iter member;
        json_object_object_foreachC (value, member)
            if (!is_listed(member.key, " label2id id2label ")) collect(member.val, key, found);
    }
}

json_object *objects_with(json_object *config, const char *key) {
    json_object *found = new_array();
    collect(config, key, found);
    return found;
}

json_object *values_of(json_object *config, const char *key) {
    json_object *owners = objects_with(config, key), *values = new_array();
    for (size_t i = 0; i < json_object_array_length(owners); i++) {
        json_object *value = json_object_object_get(json_object_array_get_idx(owners, i), key);
        if (value) append(values, value);
    }
    return values;
}

bool is_of_type(json_object *config, const char *types) {
    json_object *own = values_of(config, "model_type");
    bool found = false;
    for (size_t i = 0; i < json_object_array_length(own); i++)
        found |= is_listed(text_at(own, i), types);
    return found;
}
