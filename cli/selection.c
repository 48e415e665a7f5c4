#include "selection.h"

#include <stdlib.h>
#include <string.h>

#include "experts.h"
#include "rules.h"

typedef struct selector {
    conversion *run;
    regex_t *keep, quantised, experts;
    bool *used; /* for each --ignore */
} selector;

static void compile(regex_t *regex, const char *pattern) {
    if (regcomp(regex, pattern, REG_EXTENDED) != 0) require_memory(NULL);
}

static bool matches(const regex_t *regex, const char *text) {
    return regexec(regex, text, 0, NULL, 0) == 0;
}

char *module_of(const weight *w) {
    const char *dot = strrchr(w->name, '.');
    return format_text("%.*s", dot ? (int)(dot - w->name) : 0, w->name);
}

static bool is_ignored(const selector *s, const weight *w) {
    const options *given = s->run->given;
    char *module = module_of(w);
    bool ignored = false;
    for (int i = 0; i < given->ignored_count; i++)
        if (matches(&given->ignored[i].regex, module) || matches(&given->ignored[i].regex, w->name))
            ignored = s->used[i] = true;
    free(module);
    return ignored;
}

static void refuse_if_quantised(const selector *s) {
    const model *input = &s->run->input;
    json_object *old = config_value(input, "quantization_config");
    if (!old) old = config_value(input, "compression_config");
    json_object *method = json_object_object_get(old, "quant_method");
    const bool is_block_fp8 = method && strcmp(json_object_get_string(method), "fp8") == 0 &&
                              json_object_object_get(old, "weight_block_size");
    if (old && !is_block_fp8)
        fatal("%s is quantised already: its " CONFIG_FILE " has a quantization_config, for %s",
              input->path, method ? json_object_get_string(method) : "an unnamed method");
    const weight_list *list = &s->run->weights;
    for (const weight *w = list->items; w < list->items + list->count; w++) {
        if (w->fault) fatal("%s is quantised already, and %s", input->path, w->fault);
        if (w->encoding == PACKED || matches(&s->quantised, w->name))
            fatal("%s is quantised already: it has %s", input->path,
                  (w->scales ? w->scales : w->data)->name);
    }
}

/* Other models have a c_attn too, but only a transposed one is three times as wide as tall. */
static void refuse_if_conv1d(const conversion *run) {
    for (const weight *w = run->weights.items; w < run->weights.items + run->weights.count; w++)
        if (is_weight_matrix(w) && strstr(w->name, "c_attn.weight") && elements_of(w) &&
            (w->columns == 3 * w->rows || is_of_type(&run->input, conv1d_types)))
            fatal("%s: %s is a GPT-2 Conv1D, which is stored transposed and cannot be loaded "
                  "quantised",
                  run->input.path, w->name);
}

/* NULL if a runtime can load them split. */
static const char *obstacle_to_split(const model *input, const fused_experts *fused) {
    if (is_of_type(input, alternating_expert_types) ||
        find_tensor(input, fused->gate_up->name, strlen(fused->gate_up->name), "_bias"))
        return "are laid out as in gpt-oss, which transformers cannot load from compressed-tensors";
    if (fused->transposed && !is_of_type(input, transposed_expert_types))
        return "are transposed, and for this model_type it is not known whether gate and up are "
               "halves or alternate";
    return NULL;
}

static _Noreturn void refuse_experts(const model *input, const char *name, const char *why) {
    fatal("%s: the experts in %s %s; --ignore keeps them as they are", input->path, name, why);
}

/* Those that would be kept anyway stay fused, where that loads. */
static void consider_experts(const selector *s, size_t sorted, const fused_experts *fused) {
    conversion *run = s->run;
    const weight_list before = {run->weights.items, sorted, sorted};
    const int block = run->given->format->block;
    const bool kept = is_ignored(s, find_weight(&before, fused->gate_up->name)) ||
                      is_ignored(s, find_weight(&before, fused->down->name)) ||
                      fused->hidden % block || fused->inner % block;
    if (kept && !is_of_type(&run->input, always_split_types)) return;
    const char *obstacle = obstacle_to_split(&run->input, fused);
    if (obstacle) refuse_experts(&run->input, fused->gate_up->name, obstacle);
    char *key = format_text(FUSED_KEY "%s", fused->gate_up->name);
    put_text(run->shards[fused->gate_up->file - run->input.shards].metadata, key,
             fused->transposed ? "transposed" : "rows");
    free(key);
    split_experts(&run->weights, sorted, fused);
}

static void find_experts(const selector *s) {
    conversion *run = s->run;
    const size_t sorted = run->weights.count;
    json_object *known = new_object();
    fused_experts fused;
    for (size_t i = 0; i < run->input.tensor_count; i++) {
        if (!find_fused(&run->input, run->input.tensors[i], &fused)) continue;
        put(known, fused.gate_up->name, NULL);
        put(known, fused.down->name, NULL);
        consider_experts(s, sorted, &fused);
    }
    settle_weights(&run->weights);
    for (const weight *w = run->weights.items; w < run->weights.items + run->weights.count; w++)
        if (!w->is_expert && st_rank(w->data) == 3 && elements_of(w) &&
            matches(&s->experts, w->name) && !strstr(w->name, "conv") &&
            !json_object_object_get_ex(known, w->name, NULL) && !is_ignored(s, w))
            refuse_experts(&run->input, w->name,
                           "are fused in a layout that cannot be told from their names and shapes");
    json_object_put(known);
}

static bool has_rows_of(const model *input, const keep_rule *rule, const weight *w) {
    bool found = !*rule->row_keys;
    for (const char *const *key = rule->row_keys; *key; key++)
        found |= json_object_get_int64(config_value(input, *key)) == w->rows;
    return found;
}

/* NULL to quantise. For a rule that keeps a whole subtree, also sets `t->subtree`. */
static char *reason_to_keep(const selector *s, task *t) {
    const weight *w = t->from;
    const int block = s->run->given->format->block;
    const bool are_experts =
        !w->is_matrix && st_rank(w->data) == 3 && matches(&s->experts, w->name);
    if (!is_weight_matrix(w) && !are_experts) return format_text("not a linear layer's weight");
    const bool ignored = is_ignored(s, w);
    char *module = module_of(w), *reason = NULL;
    for (size_t i = 0; !reason && !are_experts && i < keep_rule_count; i++) {
        const keep_rule *rule = &keep_rules[i];
        regmatch_t found[3];
        if ((regexec(&s->keep[i], module, 3, found, 0) == 0) == rule->negated ||
            !has_rows_of(&s->run->input, rule, w))
            continue;
        if (rule->whole_subtree)
            t->subtree = format_text("%.*s", (int)(found[2].rm_eo - found[2].rm_so),
                                     module + found[2].rm_so);
        reason = format_text("%s", rule->reason);
    }
    free(module);
    t->are_experts = are_experts;
    if (reason) return reason;
    if (ignored) return format_text("matches --ignore");
    if (are_experts)
        return format_text("fused experts, which are not all whole blocks of %d, or match --ignore",
                           block);
    if (!has_values(w)) return format_text("not f32, f16 or bf16");
    if (w->columns % block) return format_text("its width is not a multiple of %d", block);
    return elements_of(w) ? NULL : format_text("empty");
}

/* What the members of a set have in common, or NULL for a weight that is in none. With
 * `all_experts`, the experts of a layer are one set. */
static char *set_of(const weight *w, bool all_experts) {
    if (!is_weight_matrix(w)) return NULL;
    const char *experts = all_experts ? strstr(w->name, ".experts.") : NULL;
    if (experts) return format_text("%.*s", (int)(experts - w->name), w->name);
    char *module = module_of(w), *dot = strrchr(module, '.'), *leaf = dot ? dot + 1 : module;
    const int set = fused_set_of(leaf);
    char *key = set ? format_text("%.*s %d", (int)(leaf - module), module, set) : NULL;
    free(module);
    return key;
}

/* A runtime that fuses a set takes it all quantised, or all not. */
static void keep_whole_sets(const conversion *run) {
    json_object *kept = new_object();
    for (int pass = 0; pass < 2; pass++) {
        for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
            char *key = set_of(t->from, true);
            json_object *cause = key ? json_object_object_get(kept, key) : NULL;
            if (key && !cause && t->reason) put_text(kept, key, t->from->name);
            if (cause && !t->reason)
                t->reason = format_text("runtimes fuse it with %s, which is kept",
                                        json_object_get_string(cause));
            free(key);
        }
    }
    json_object_put(kept);
}

static void link_partners(const conversion *run) {
    json_object *firsts = new_object();
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        char *key = t->fate == QUANTISED ? set_of(t->from, false) : NULL;
        json_object *index = key ? json_object_object_get(firsts, key) : NULL;
        if (index) {
            task *first = &run->tasks[json_object_get_int64(index)];
            t->partner = first->partner;
            first->partner = t;
        } else if (key) {
            put_int(firsts, key, t - run->tasks);
        }
        free(key);
    }
    json_object_put(firsts);
}

/* Returns how many are quantised. FP8 that is kept cannot stay without its scales. */
static size_t plan_tasks(const conversion *run) {
    size_t quantised = 0;
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        if (!t->reason) {
            t->reason =
                format_text(t->from->is_expert ? "an expert's linear layer" : "a linear layer");
            plan_quantised(t, run->given->format);
            quantised++;
        } else if (t->from->encoding == PLAIN && !t->from->is_expert) {
            plan_copy(t);
        } else {
            plan_decoded(t, t->from->is_expert ? t->from->data->dtype->ours : MXK_BF16);
        }
    }
    return quantised;
}

void select_weights(conversion *run) {
    const options *given = run->given;
    selector s = {run, require_memory(calloc(keep_rule_count, sizeof(regex_t))),
                  .used = require_memory(calloc((size_t)given->ignored_count + 1, sizeof(bool)))};
    for (size_t i = 0; i < keep_rule_count; i++) compile(&s.keep[i], keep_rules[i].module);
    compile(&s.quantised, quantised_pattern);
    compile(&s.experts, experts_pattern);

    refuse_if_quantised(&s);
    refuse_if_conv1d(run);
    find_experts(&s);
    make_tasks(run);
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++)
        t->reason = reason_to_keep(&s, t);
    keep_whole_sets(run);
    for (int i = 0; i < given->ignored_count; i++)
        if (!s.used[i])
            warn(run, "--ignore \"%s\" matches no weight matrix", given->ignored[i].text);

    for (size_t i = 0; i < keep_rule_count; i++) regfree(&s.keep[i]);
    regfree(&s.quantised), regfree(&s.experts);
    free(s.keep), free(s.used);
    if (!plan_tasks(run))
        fatal("%s has nothing to quantise: that takes a linear layer's matrix, named like M.weight",
              run->input.path);
    link_partners(run);
}
