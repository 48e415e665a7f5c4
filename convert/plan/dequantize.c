#include <stdlib.h>
#include <string.h>

#include "model/experts.h"
#include "plan/conversion.h"
#include "run/destination.h"

static bool has_quantised_weight(const weight_list *list) {
    for (const weight *w = list->items; w < list->items + list->count; w++)
        if (w->encoding != PLAIN) return true;
    return false;
}

/* The first expert's task holds the two tensors, and each part's task fills its own place in them.
 */
static void plan_fused(conversion *run, int shard, const char *name, const char *arrangement) {
    stored_tensor gate_up, down;
    fused_experts fused =
        rebuild_fused(&run->weights, name, arrangement, run->given->dtype, &gate_up, &down);
    task *holder = NULL;
    for (int64_t i = 0; i < 3 * fused.count; i++) {
        weight to = expert_part(&fused, i);
        task *t = task_for(run, find_weight(&run->weights, to.name));
        free(to.name);
        if (t->reason) fatal("the metadata names %s twice", name);
        if (!holder) {
            holder = t;
            holder->outputs[holder->output_count++] = gate_up;
            holder->outputs[holder->output_count++] = down;
        }
        to.name = t->from->name;
        to.data = &holder->outputs[to.data == &down];
        t->to = to;
        t->action = DECODED;
        t->shard = shard;
        t->reason = format_text("goes back into %s", to.data->name);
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
            put(after, entry.key, json_object_get(entry.val));
    }
    json_object_put(before);
}

void run_dequantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    if (!has_quantised_weight(&run.weights))
        fatal("%s has no MXFP4, MXFP8, NVFP4 or block FP8 weight", run.input.path);
    make_tasks(&run);
    for (int i = 0; i < run.input.shard_count; i++) {
        plan_all_fused(&run, i);
        if (run.config) put_text(run.shards[i].metadata, DEQUANTISED_KEY, "true");
    }
    for (task *t = run.tasks; t < run.tasks + run.weights.count; t++) {
        if (t->reason) continue;
        t->reason = format_text(t->from->encoding == PLAIN ? "not quantised" : "quantised");
        if (t->from->encoding == PLAIN)
            plan_copy(t);
        else
            plan_decoded(t, given->dtype);
    }
    finish_conversion(&run);
}
