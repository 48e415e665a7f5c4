#include <string.h>

#include "config.h"
#include "destination.h"
#include "expert_format.h"
#include "expert_split.h"
#include "experts.h"
#include "families.h"
#include "fused_sets.h"
#include "quantization_config.h"
#include "selection.h"
#include "source_settings.h"

/* FP8 releases are taken as originals, since their makers publish no other. */
static void refuse_if_quantised(const conversion *run) {
    const source_method method = check_source_settings(&run->input);
    bool is_quantised = method == COMPRESSED_TENSORS;
    for (const weight *w = run->weights.items; w < run->weights.items + run->weights.count; w++)
        is_quantised |= w->encoding == PACKED && method != FP8_METHOD;
    if (is_quantised)
        fatal("%s is quantised already; convert from the unquantised model, or run mxkit "
              "dequantize on it first",
              run->input.path);
}

/* Other models have a c_attn too, but only a transposed one is three times as wide as tall. */
static bool is_conv1d(const conversion *run, const weight *w) {
    return is_weight_matrix(w) && strstr(w->name, "c_attn.weight") && elements_of(w) &&
           (w->columns == 3 * w->rows || is_of_type(run->input.config, conv1d_types));
}

/* Its weight is a buffer, and transformers looks for a parameter in any tensor of that name. */
static bool is_frozen_batch_norm(const conversion *run, const weight *w) {
    if (!run->config || strcmp(leaf_of(w->name), "running_mean") != 0) return false;
    const size_t stem = (size_t)(leaf_of(w->name) - w->name);
    return find_tensor(&run->input, w->name, stem, "weight") &&
           !find_tensor(&run->input, w->name, stem, "num_batches_tracked");
}

#define USE_THE_LIBRARY "run the model as it is, or simulate the format with mxkit.mx_quantize"

static void refuse_if_unloadable(const conversion *run) {
    for (const weight *w = run->weights.items; w < run->weights.items + run->weights.count; w++) {
        if (is_conv1d(run, w))
            fatal("%s: %s is a GPT-2 Conv1D, which is stored transposed, so no quantised layout of "
                  "it is right in both transformers and vLLM; " USE_THE_LIBRARY,
                  run->input.path, w->name);
        if (is_frozen_batch_norm(run, w))
            fatal("%s: %s belongs to a frozen batch norm, which transformers cannot load from a "
                  "quantised model; " USE_THE_LIBRARY,
                  run->input.path, w->name);
    }
}

/* A quantised weight that is kept cannot stay without its scales. */
static void plan_tasks(const conversion *run, const format_choice *choice) {
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        const bool is_expert = experts_prefix(t->from);
        if (!t->reason) {
            t->reason = format_text(is_expert ? "an expert's linear layer" : "a linear layer");
            t->has_unit_scale = is_expert && choice->has_unit_scale;
            plan_quantised(t, is_expert && choice->experts ? choice->experts : choice->dense);
        } else if (t->from->encoding == PLAIN && !t->from->is_expert) {
            plan_copy(t);
        } else {
            plan_decoded(t, t->from->is_expert ? t->from->data->dtype->ours : MXK_BF16);
        }
    }
    link_partners(run);
}

void run_quantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    refuse_if_quantised(&run);
    refuse_if_unloadable(&run);
    split_or_refuse_experts(&run);
    select_weights(&run);
    const format_choice choice = choose_formats(&run);
    plan_tasks(&run, &choice);
    if (run.config) put(run.config, "quantization_config", new_quantization_config(&run, &choice));
    for (int i = 0; i < run.input.shard_count; i++)
        json_object_object_del(run.shards[i].metadata, DEQUANTISED_KEY);
    finish_conversion(&run);
}
