#include "plan/dequantize.h"

#include <string.h>

static bool has_quantised_weight(const weight_list *list) {
    for (const weight *w = list->items; w < list->items + list->count; w++)
        if (w->encoding != PLAIN) return true;
    return false;
}

static void plan_fused(conversion *run, int shard, const char *name, const char *arrangement) {
    fused_experts *fused = new_memory(1, sizeof *fused);
    *fused = rebuild_fused(&run->weights, name, arrangement, run->given->dtype);
    const char *into_gate_up = format_text("goes back into %s", name),
               *into_down = format_text("goes back into %s", fused->down->name);
    for (int64_t i = 0; i < 3 * fused->count; i++) {
        const weight part = expert_part(fused, i);
        task *t = task_for(run, find_weight(&run->weights, part.name));
        release(part.name);
        if (t->reason) refuse("the metadata names %s twice", name);
        plan_decoded(t, run->given->dtype);
        t->fused = fused, t->part = i;
        t->shard = shard;
        t->reason = part.data == fused->down ? into_down : into_gate_up;
    }
}

static void plan_all_fused(conversion *run, int shard) {
    json_object *before = run->shards[shard].metadata,
                *after = run->shards[shard].metadata = new_object();
    json_object_iter entry;
    json_object_object_foreachC (before, entry) {
        if (strncmp(entry.key, FUSED_KEY, strlen(FUSED_KEY)) == 0)
            plan_fused(run, shard, entry.key + strlen(FUSED_KEY),
                       json_object_get_string(entry.val));
        else
            put(after, entry.key, entry.val);
    }
}

void plan_dequantising(conversion *run) {
    if (!has_quantised_weight(&run->weights))
        refuse("%s has no MXFP4, MXFP8, NVFP4 or block FP8 weight", run->input.path);
    make_tasks(run);
    for (int i = 0; i < run->shard_count; i++) {
        plan_all_fused(run, i);
        if (run->config) put_text(run->shards[i].metadata, DEQUANTISED_KEY, "true");
    }
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        if (t->reason) continue;
        t->reason = t->from->encoding == PLAIN ? "not quantised" : "quantised";
        if (t->from->encoding == PLAIN)
            plan_copy(t);
        else
            plan_decoded(t, run->given->dtype);
    }
}
