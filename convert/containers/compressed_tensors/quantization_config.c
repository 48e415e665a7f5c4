/* Under "dequantize", transformers decodes each weight that has scales as it loads it. It then
 * needs neither `targets` nor `ignore`, and gets a plain model in the config's dtype, whatever the
 * model's code renames, ties or reads. vLLM passes over that key.
 *
 * vLLM does need `ignore` to match every linear layer that is kept, under its own name for it, and
 * none that is quantised. It renames an exact entry as it does the weight. For a layer that it
 * names in another way, there is also a pattern: the shortest ending that no quantised module has.
 */
#include "containers/compressed_tensors/quantization_config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "containers/compressed_tensors/loading.h"
#include "io/files.h"
#include "model/experts.h"
#include "model/rules.h"

typedef struct ignore_list {
    json_object *entries;
    json_object *seen;      /* the same, as a set */
    json_object *quantised; /* every ending of such a module's name */
} ignore_list;

static bool is_free(const ignore_list *list, const char *ending) {
    return !json_object_object_get_ex(list->quantised, ending, NULL);
}

static void add_entry(ignore_list *list, const char *entry) {
    if (json_object_object_get_ex(list->seen, entry, NULL)) return;
    put(list->seen, entry, NULL);
    append_text(list->entries, entry);
}

static void add_pattern(ignore_list *list, const char *before, const char *name,
                        const char *after) {
    char *escaped = require_memory(calloc(2 * strlen(name) + 1, 1)), *end = escaped;
    for (; *name; *end++ = *name++)
        if (ispunct((unsigned char)*name) && *name != '_') *end++ = '\\';
    char *entry = format_text("re:%s%s%s$", before, escaped, after);
    add_entry(list, entry);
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

/* A runtime sees matrices under `module`, in a numbered layer. */
static void add_experts(ignore_list *list, const char *module) {
    const char *layer = strpbrk(module, "0123456789");
    add_pattern(list, ANY_START, layer && layer > module && layer[-1] == '.' ? layer : module,
                "(\\..*)?");
}

static void add_task(ignore_list *list, const task *t) {
    char *module = module_of(t->from);
    const size_t experts = experts_prefix(t->from);
    if (t->subtree) {
        add_pattern(list, ANY_START, t->subtree, "(\\..*)?");
    } else if (t->are_experts || experts) {
        if (experts) module[experts] = '\0';
        add_experts(list, module);
    } else if (is_weight_matrix(t->from)) {
        add_module(list, module);
    }
    /* A name with no dot could pass for a class. */
    if (is_weight_matrix(t->from) && !experts && strchr(module, '.') && !starts_with(module, "re:"))
        add_entry(list, module);
    free(module);
}

static json_object *new_ignore_list(const conversion *run) {
    ignore_list list = {new_array(), new_object(), new_object()};
    const task *const end = run->tasks + run->weights.count;
    for (const task *t = run->tasks; t < end; t++) {
        if (t->action != QUANTISED) continue;
        char *module = module_of(t->from);
        for (const char *c = module; *c; c++)
            if (c == module || c[-1] == '.') put(list.quantised, c, NULL);
        free(module);
    }
    add_entry(&list, "lm_head");
    for (const char *const *head = tied_heads; *head; head++)
        if (is_free(&list, *head)) add_pattern(&list, ANY_START, *head, "");
    for (const task *t = run->tasks; t < end; t++)
        if (t->action != QUANTISED) add_task(&list, t);
    json_object_put(list.seen);
    json_object_put(list.quantised);
    return list.entries;
}

static json_object *new_float_scheme(int bits, const char *strategy, bool is_dynamic) {
    json_object *scheme = new_object();
    put_int(scheme, "num_bits", bits);
    put_text(scheme, "type", "float");
    put_text(scheme, "strategy", strategy);
    put_flag(scheme, "symmetric", true);
    put_flag(scheme, "dynamic", is_dynamic);
    return scheme;
}

static json_object *new_group(const char *target, const layout *format) {
    json_object *group = new_object();
    append_text(put(group, "targets", new_array()), target);
    put_text(group, "format", format->name_in_config);
    const char *strategy = !format->block             ? "channel"
                           : format->has_global_scale ? "tensor_group"
                                                      : "group";
    json_object *weights =
        put(group, "weights", new_float_scheme(mxk_dtype_bits(format->element), strategy, false));
    if (format->block) {
        put_int(weights, "group_size", format->block);
        put_text(weights, "scale_dtype",
                 format->has_global_scale ? "torch.float8_e4m3fn" : "torch.uint8");
    }
    /* vLLM has no FP8 experts without FP8 activations. */
    put(group, "input_activations", format->block ? NULL : new_float_scheme(8, "token", true));
    return group;
}

json_object *new_quantization_config(const conversion *run, const format_choice *choice) {
    const bool is_mixed = choice->experts && choice->experts != choice->dense;
    json_object *config = new_object();
    put_text(config, "quant_method", "compressed-tensors");
    put_text(config, "format", is_mixed ? "mixed-precision" : choice->dense->name_in_config);
    put_text(config, "quantization_status", "compressed");
    if (!must_load_packed(run)) put_flag(config, "dequantize", true);
    put(config, "ignore", new_ignore_list(run));
    json_object *groups = put(config, "config_groups", new_object());
    put(groups, "group_0", new_group("Linear", choice->dense));
    /* transformers knows the experts' group by this word in its pattern. */
    if (is_mixed)
        put(groups, "group_1", new_group("re:.*\\.experts\\.[0-9]+\\..*", choice->experts));
    return config;
}
