#include "selection.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"

/* Modules with a weight matrix that runtimes do not load quantised. */
static const struct {
    const char *pattern, *reason;
} kept_modules[] = {
    {"visual|vision_tower|vision_model|multi_modal_projector", "part of a vision tower"},
    {"(^|\\.)(lm_head|embed_out|predictions\\.decoder)$|^output$", "an output head"},
    {"(^|\\.)([^.]*embed[^.]*|wte|wpe|shared|relative_attention_bias)$", "an embedding"},
    {"(^|\\.)(gate|shared_expert_gate)$|(^|\\.)router(\\.|$)", "a router"},
    {"[Nn]orm$", "a norm"},
};

enum { KEPT_KINDS = sizeof kept_modules / sizeof *kept_modules };

static bool is_weight_matrix(const st_tensor *tensor) {
    return is_weight_name(tensor->name, "") && st_rank(tensor) == 2;
}

static void refuse_if_unsafe(const st_reader *input, const st_tensor *tensor) {
    static const char *const quantised[] = {"_packed", SCALE_SUFFIX, "_scale_inv"};
    for (size_t i = 0; i < sizeof quantised / sizeof *quantised; i++)
        if (is_weight_name(tensor->name, quantised[i]))
            fatal("%s is quantised already: it has %s", input->path, tensor->name);
    /* Other models have a c_attn too, but only a transposed one is three times as wide as tall. */
    if (is_weight_matrix(tensor) && strstr(tensor->name, "c_attn.weight") && tensor->elements &&
        st_dimension(tensor, 1) == 3 * st_dimension(tensor, 0))
        fatal("%s: %s is a GPT-2 Conv1D, which is stored transposed and cannot be loaded quantised",
              input->path, tensor->name);
}

static bool matches(const regex_t *regex, const char *text) {
    return regexec(regex, text, 0, NULL, 0) == 0;
}

/* NULL to quantise. Marks in `used` each --ignore that matches. */
static const char *reason_to_keep(const st_tensor *tensor, const char *module, const regex_t *kinds,
                                  const options *given, bool *used) {
    bool ignored = false;
    for (int i = 0; i < given->ignored_count; i++)
        if (matches(&given->ignored[i].regex, module) ||
            matches(&given->ignored[i].regex, tensor->name))
            ignored = used[i] = true;
    if (ignored) return "matches --ignore";
    for (int i = 0; i < KEPT_KINDS; i++)
        if (matches(&kinds[i], module)) return kept_modules[i].reason;
    const mxk_dtype dtype = tensor->dtype->ours;
    if (dtype != MXK_F32 && dtype != MXK_F16 && dtype != MXK_BF16) return "not f32, f16 or bf16";
    if (st_dimension(tensor, 1) % LAYOUT_BLOCK) return "its width is not a multiple of 32";
    return tensor->elements ? NULL : "empty";
}

bool *select_tensors(const st_reader *input, const options *given) {
    for (size_t i = 0; i < input->count; i++) refuse_if_unsafe(input, &input->tensors[i]);

    regex_t kinds[KEPT_KINDS];
    for (int i = 0; i < KEPT_KINDS; i++)
        if (regcomp(&kinds[i], kept_modules[i].pattern, REG_EXTENDED | REG_NOSUB))
            require_memory(NULL);
    bool *selected = require_memory(calloc(input->count + 1, sizeof(bool)));
    bool *used = require_memory(calloc((size_t)given->ignored_count + 1, sizeof(bool)));
    bool any = false;
    for (size_t i = 0; i < input->count; i++) {
        const st_tensor *tensor = &input->tensors[i];
        if (!is_weight_matrix(tensor)) continue;
        const char *dot = strrchr(tensor->name, '.');
        char *module = format_text("%.*s", dot ? (int)(dot - tensor->name) : 0, tensor->name);
        const char *reason = reason_to_keep(tensor, module, kinds, given, used);
        if (reason) say("kept     %s: %s", tensor->name, reason);
        any |= selected[i] = !reason;
        free(module);
    }
    for (int i = 0; i < given->ignored_count; i++)
        if (!used[i])
            complain("warning: --ignore \"%s\" matches no weight matrix", given->ignored[i].text);
    for (int i = 0; i < KEPT_KINDS; i++) regfree(&kinds[i]);
    free(used);
    if (any) return selected;
    free(selected);
    fatal("%s has nothing to quantise: that takes a linear layer's matrix, named like M.weight",
          input->path);
}
