#include <string.h>

#include "quantization_config.h"
#include "rules.h"
#include "selection.h"

/* NULL if there is none. The files are right in these cases, and it is transformers 5.27 that is
 * not. */
static const char *loader_fault(const conversion *run) {
    bool quantised = false, kept = false, split = false;
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        if (!is_weight_matrix(t->from) || !strstr(t->from->name, ".experts.")) continue;
        *(t->fate == QUANTISED ? &quantised : &kept) = true;
        split |= t->from->is_expert;
    }
    const layout *format = run->given->format;
    if (is_of_type(&run->input, always_split_types)) return NULL;
    if (split && !is_of_type(&run->input, split_loading_types))
        return "may not find this model_type's experts once they are split; use another runtime, "
               "or keep them with --ignore experts";
    if (kept)
        return "cannot load experts that are kept, one matrix each, in a quantised model; use "
               "another runtime";
    if (quantised && format->has_global_scale)
        return "decodes nvfp4 experts wrongly, and does not say so; use another runtime, or mxfp4";
    if (quantised && format->element == MXK_E4M3)
        return "cannot load mxfp8 experts; use another runtime, or mxfp4";
    return NULL;
}

void run_quantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    select_weights(&run);
    if (run.config) {
        put(run.config, "quantization_config", new_quantization_config(&run));
        const char *fault = loader_fault(&run);
        if (fault) warn(&run, "transformers %s", fault);
    }
    finish_conversion(&run);
}
