#include "summary.h"

#include <stdlib.h>
#include <string.h>

#include "progress.h"

enum { WORST_SHOWN = 3 };

static const char *const action_names[] = {
    [COPIED] = "kept", [QUANTISED] = "quantised", [DECODED] = "decoded"};

typedef struct totals {
    size_t converted;
    int64_t before, after; /* bytes of shards */
    error_sum error;
    const task *worst[WORST_SHOWN];
    double seconds;
} totals;

static void rank_error(const task *t, const task *worst[WORST_SHOWN]) {
    for (int i = 0; t && i < WORST_SHOWN; i++) {
        if (worst[i] && relative_error(worst[i]->error) >= relative_error(t->error)) continue;
        const task *displaced = worst[i];
        worst[i] = t;
        t = displaced;
    }
}

static totals add_up(const conversion *run) {
    totals all = {.before = run->input.bytes, .seconds = now() - run->started};
    for (int i = 0; i < run->input.shard_count; i++) all.after += run->shards[i].header.file_bytes;
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        all.converted +=
            t->action == QUANTISED || (!run->given->format && t->from->encoding != PLAIN);
        if (t->action != QUANTISED) continue;
        merge_error(&all.error, t->error);
        rank_error(t, all.worst);
    }
    return all;
}

/* While quantising, a weight that only changes its dtype or its place is still kept. */
static const char *action_of(const conversion *run, const task *t) {
    return action_names[t->action == DECODED && run->given->format ? COPIED : t->action];
}

static json_object *describe_task(const conversion *run, const task *t, bool has_errors) {
    json_object *entry = new_object();
    put_text(entry, "name", t->from->name);
    put(entry, "shape", shape_of(t->from));
    put_text(entry, "fate", action_of(run, t));
    put_text(entry, "reason", t->reason);
    put_text(entry, "from", encoding_name(t->from));
    put_text(entry, "to", encoding_name(&t->to));
    put_int(entry, "input_bytes", stored_bytes(t->from));
    put_int(entry, "output_bytes", stored_bytes(&t->to));
    if (has_errors && t->action == QUANTISED) put_real(entry, "error", relative_error(t->error));
    return entry;
}

static void describe_side_files(const side_files *others, json_object *report) {
    json_object *copied = put(report, "side_files", new_array()),
                *left_out = put(report, "left_out", new_array());
    for (const side_file *file = others->copied; file < others->copied + others->count; file++) {
        char *path = format_text("%s%s", file->path, file->is_folder ? "/" : "");
        append_text(copied, path);
        free(path);
    }
    json_object_iter file;
    json_object_object_foreachC (others->left_out, file) append_text(left_out, file.key);
}

static void print_as_json(const conversion *run, const outcome *done, const totals *all) {
    const options *given = run->given;
    json_object *report = new_object();
    put_text(report, "input", given->input);
    put_text(report, "output", given->output);
    if (given->format) put_text(report, "format", given->format->name);
    put_flag(report, "dry_run", given->dry_run);
    put_flag(report, "complete", done->is_complete);
    put_int(report, "converted", (int64_t)all->converted);
    put_int(report, "input_bytes", all->before);
    put_int(report, "output_bytes", all->after);
    put_int(report, "shards", run->input.shard_count);
    put_int(report, "shards_written", done->written);
    put_int(report, "shards_reused", done->reused);
    put_real(report, "seconds", all->seconds);
    if (done->is_complete && given->format) put_real(report, "error", relative_error(all->error));
    if (run->config) describe_side_files(&run->others, report);
    put(report, "dropped", json_object_get(run->dropped));
    put(report, "notes", json_object_get(run->notes));
    put(report, "warnings", json_object_get(run->warnings));
    json_object *tensors = put(report, "tensors", new_array());
    for (size_t i = 0; i < run->weights.count; i++)
        append(tensors, describe_task(run, &run->tasks[i], done->is_complete));
    print_json(report);
}

static void print_actions(const conversion *run) {
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        json_object *shape = shape_of(t->from);
        say("%-10s%s %s: %s; %s -> %s, %s", action_of(run, t), t->from->name, compact_json(shape),
            t->reason, encoding_name(t->from), encoding_name(&t->to),
            format_size((double)stored_bytes(&t->to)).text);
        json_object_put(shape);
    }
}

static void print_group(const char *label, json_object *names, const char *reason) {
    const size_t count = json_object_array_length(names);
    if (count > 1)
        say("%-10s%s and %zu more: %s", label, text_at(names, 0), count - 1, reason);
    else if (count)
        say("%-10s%s: %s", label, text_at(names, 0), reason);
}

/* One line for each reason that a weight matrix was kept for. */
static void print_kept(const conversion *run) {
    json_object *reasons = new_object();
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        if (t->action == QUANTISED || !(is_weight_matrix(t->from) || t->are_experts)) continue;
        json_object *names = json_object_object_get(reasons, t->reason);
        append_text(names ? names : put(reasons, t->reason, new_array()), t->from->name);
    }
    json_object_iter group;
    json_object_object_foreachC (reasons, group) print_group("kept", group.val, group.key);
    json_object_put(reasons);
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

static void print_result(const conversion *run, const outcome *done, const totals *all) {
    const options *given = run->given;
    if (given->dry_run)
        print_actions(run);
    else if (given->format)
        print_kept(run);
    print_group("dropped", run->dropped, "a scale for activations, which are not quantised");
    json_object_iter file;
    if (run->config) {
        json_object_object_foreachC (run->others.left_out, file)
            say("left out  %s: %s", file.key, json_object_get_string(file.val));
    }
    for (size_t i = 0; i < json_object_array_length(run->notes); i++)
        say("note      %s", text_at(run->notes, i));
    if (done->reused)
        say("reused    %d finished shard%s", done->reused, plural((size_t)done->reused));
    say("%-10s%s, with %zu weight%s converted%s", given->dry_run ? "planned" : "wrote",
        given->output, all->converted, plural(all->converted),
        given->dry_run ? "; nothing was written" : "");
    say("size      %s -> %s (%.1f%%)", format_size((double)(all->before + run->others.bytes)).text,
        format_size((double)(all->after + run->others.bytes)).text,
        100 * (double)(all->after + run->others.bytes) / (double)(all->before + run->others.bytes));
    if (given->dry_run) return;
    say("time      %.2f s, reading %.2f GB/s with %s kernels", all->seconds,
        (double)done->bytes_read * 1e-9 / all->seconds, mxk_isa_name(given->context.max_isa));
    if (!given->format) return;
    say("error     %.2f%% of the weights' RMS", 100 * relative_error(all->error));
    for (int i = 0; i < WORST_SHOWN && all->worst[i]; i++)
        say("%-10s%.2f%% in %s", i ? "" : "worst", 100 * relative_error(all->worst[i]->error),
            all->worst[i]->from->name);
}

void summarise(conversion *run, const outcome *done) {
    const options *given = run->given;
    const totals all = add_up(run);
    for (const task *t = run->tasks; t < run->tasks + run->weights.count; t++)
        if (t->is_not_finite) warn(run, "%s has NaN or Inf, which stays in it", t->from->name);
    if (given->json)
        print_as_json(run, done, &all);
    else if (done->is_complete || given->dry_run)
        print_result(run, done, &all);
    else
        say("part      %d/%d is done, with %d of the %d shards; the last part to end completes %s",
            given->part, given->parts, done->written + done->reused, run->input.shard_count,
            given->output);
}
