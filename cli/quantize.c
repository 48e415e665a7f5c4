#include <string.h>

#include "quantization_config.h"
#include "rules.h"
#include "selection.h"

/* The files are right in these cases, and it is transformers 5.27 that is not. */
static void warn_of_loaders(conversion *run) {
    bool has_experts = false, has_split = false;
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        has_experts |= t->fate == QUANTISED && strstr(t->from->name, ".experts.");
        has_split |= t->from->is_expert;
    }
    const layout *format = run->given->format;
    if (!has_experts || is_of_type(&run->input, always_split_types)) return;
    if (has_split && is_of_type(&run->input, never_split_types))
        warn(run, "transformers cannot load this model_type's experts from compressed-tensors; use "
                  "another "
                  "runtime, or keep them with --ignore experts");
    else if (format->has_global_scale || format->element == MXK_E4M3)
        warn(run,
             "transformers decodes %s experts wrongly, and may not say so; use another runtime, or "
             "mxfp4",
             format->name);
}

void run_quantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    select_weights(&run);
    if (run.config) {
        put(run.config, "quantization_config", new_quantization_config(&run));
        warn_of_loaders(&run);
    }
    finish_conversion(&run);
}
