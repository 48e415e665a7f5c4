/* `ignore` must match every linear layer that is kept, under the name that a runtime gives it, and
 * none that is quantised. Runtimes rename the start and the middle of names, so each entry is the
 * shortest ending that no quantised module has. All but "lm_head" are patterns in which the names
 * are escaped: a bare name could pass for a class or a pattern. */
#include "quantization_config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"
#include "selection.h"

typedef struct ignore_list {
    json_object *entries;
    json_object *seen;      /* the same, as a set */
    json_object *quantised; /* every ending of such a module's name */
} ignore_list;

static bool is_free(const ignore_list *list, const char *ending) {
    return !json_object_object_get_ex(list->quantised, ending, NULL);
}

static void add_pattern(ignore_list *list, const char *before, const char *name,
                        const char *after) {
    char *escaped = require_memory(calloc(2 * strlen(name) + 1, 1)), *end = escaped;
    for (; *name; *end++ = *name++)
        if (ispunct((unsigned char)*name) && *name != '_') *end++ = '\\';
    char *entry = format_text("re:%s%s%s$", before, escaped, after);
    if (!json_object_object_get_ex(list->seen, entry, NULL)) {
        put(list->seen, entry, NULL);
        append(list->entries, json_object_new_string(entry));
    }
    free(entry), free(escaped);
}

#define ANY_START "(.*\\.)?"

static void add_module(ignore_list *list, const char *module) {
    for (const char *ending = module + strlen(module); ending-- > module;) {
        if ((ending == module || ending[-1] == '.') && is_free(list, ending)) {
            add_pattern(list, ANY_START, ending, "");
            return;
        }
    }
    add_pattern(list, "", module, "");
}

static void add_task(ignore_list *list, const task *t) {
    char *module = module_of(t->from);
    if (t->subtree) {
        add_pattern(list, ANY_START, t->subtree, "(\\..*)?");
    } else if (t->are_experts) { /* a runtime sees matrices under them, in a numbered layer */
        const char *layer = strpbrk(module, "0123456789");
        add_pattern(list, ANY_START, layer && layer > module && layer[-1] == '.' ? layer : module,
                    "(\\..*)?");
    } else if (is_weight_matrix(t->from)) {
        add_module(list, module);
    }
    free(module);
}

static json_object *new_ignore_list(const conversion *run) {
    ignore_list list = {new_array(), new_object(), new_object()};
    const task *const end = run->tasks + run->weights.count;
    for (const task *t = run->tasks; t < end; t++) {
        if (t->fate != QUANTISED) continue;
        char *module = module_of(t->from);
        for (const char *c = module; *c; c++)
            if (c == module || c[-1] == '.') put(list.quantised, c, NULL);
        free(module);
    }
    append(list.entries, json_object_new_string("lm_head"));
    for (const char *const *head = tied_heads; *head; head++)
        if (is_free(&list, *head)) add_pattern(&list, ANY_START, *head, "");
    for (const task *t = run->tasks; t < end; t++)
        if (t->fate != QUANTISED) add_task(&list, t);
    json_object_put(list.seen);
    json_object_put(list.quantised);
    return list.entries;
}

json_object *new_quantization_config(const conversion *run) {
    const layout *format = run->given->format;
    json_object *config = new_object();
    put_text(config, "quant_method", "compressed-tensors");
    put_text(config, "format", format->name_in_config);
    put_text(config, "quantization_status", "compressed");
    put(config, "ignore", new_ignore_list(run));

    json_object *group = put(put(config, "config_groups", new_object()), "group_0", new_object());
    append(put(group, "targets", new_array()), json_object_new_string("Linear"));
    put_text(group, "format", format->name_in_config);
    json_object *weights = put(group, "weights", new_object());
    put_int(weights, "num_bits", mxk_dtype_bits(format->element));
    put_text(weights, "type", "float");
    put_text(weights, "strategy", format->has_global_scale ? "tensor_group" : "group");
    put_int(weights, "group_size", format->block);
    put_flag(weights, "symmetric", true);
    put_flag(weights, "dynamic", false);
    put_text(weights, "scale_dtype",
             format->has_global_scale ? "torch.float8_e4m3fn" : "torch.uint8");
    put(group, "input_activations", NULL);
    return config;
}
