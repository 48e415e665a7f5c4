#include "containers/compressed_tensors/quantize.h"

#include "containers/compressed_tensors/expert_format.h"
#include "containers/compressed_tensors/loading.h"
#include "containers/compressed_tensors/quantization_config.h"
#include "containers/compressed_tensors/source_settings.h"
#include "model/experts.h"
#include "plan/expert_split.h"
#include "plan/fused_sets.h"
#include "plan/selection.h"

/* FP8 releases are taken as originals, since their makers publish no other. */
static void refuse_if_quantised(const conversion *run) {
    const source_method method = check_source_settings(&run->input);
    bool is_quantised = method == COMPRESSED_TENSORS;
    for (const weight *w = run->weights.items; w < run->weights.items + run->weights.count; w++)
        is_quantised |= w->encoding == PACKED && method != FP8_METHOD;
    if (is_quantised)
        refuse("%s is quantised already; convert from the unquantised model, or run mxkit "
               "dequantize on it first",
               run->input.path);
}

/* A quantised weight that is kept cannot stay without its scales. */
static void plan_tasks(const conversion *run, const format_choice *choice) {
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        const bool is_expert = experts_prefix(t->from);
        if (!t->reason) {
            t->reason = is_expert ? "an expert's linear layer" : "a linear layer";
            t->has_unit_scale = is_expert && choice->has_unit_scale;
            plan_quantised(t, is_expert && choice->experts ? choice->experts : choice->dense);
        } else if (t->needs_f32 && has_values(t->from)) {
            plan_decoded(t, MXK_F32);
        } else if (t->from->encoding == PLAIN && !t->from->is_expert) {
            plan_copy(t);
        } else {
            plan_decoded(t, t->from->is_expert ? t->from->data->dtype->ours : MXK_BF16);
        }
    }
    link_partners(run);
}

void plan_quantising(conversion *run) {
    refuse_if_quantised(run);
    refuse_if_unloadable(run);
    const char *obstacle = split_fused_experts(run);
    const bool has_work = select_weights(run);
    if (obstacle)
        refuse("%s: %s; %s", run->input.path, obstacle,
               has_work ? "--ignore experts keeps them as they are, and converts the rest"
                        : "without them it has nothing to quantise");
    if (!has_work) refuse_empty_selection(run);
    const format_choice choice = choose_formats(run);
    plan_tasks(run, &choice);
    if (run->config) put(run->config, "quantization_config", new_quantization_config(run, &choice));
    for (int i = 0; i < run->shard_count; i++)
        json_object_object_del(run->shards[i].metadata, DEQUANTISED_KEY);
}
