#include "plan/conversion.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "containers/compressed_tensors/source_settings.h"
#include "containers/compressed_tensors/source_tensors.h"
#include "io/files.h"
#include "io/output_file.h"
#include "progress.h"
#include "run/destination.h"
#include "run/output_folder.h"
#include "run/shard.h"
#include "summary.h"

void begin_conversion(conversion *run, const options *given) {
    *run = (conversion){
        .given = given, .notes = new_array(), .warnings = new_array(), .started = now()};
    model *input = &run->input;
    open_model(input, given->input);
    if (given->parts && !input->config)
        fatal_usage("--part shares out a folder's shards, and %s is a single file", input->path);
    run->weights = find_weights(input);
    run->dropped = account_for_source(input, &run->weights);
    run->shards = require_memory(calloc((size_t)input->shard_count, sizeof *run->shards));
    for (int i = 0; i < input->shard_count; i++) {
        json_object *metadata = input->shards[i].metadata;
        run->shards[i].metadata = metadata ? json_object_get(metadata) : new_object();
    }
    if (input->config) {
        run->config = config_without_quantisation(input);
        run->others = find_side_files(input->path, input->files);
    }
}

void make_tasks(conversion *run) {
    run->tasks = require_memory(calloc(run->weights.count + 1, sizeof(task)));
    for (size_t i = 0; i < run->weights.count; i++) {
        task *t = &run->tasks[i];
        t->from = &run->weights.items[i];
        t->shard = (int)(t->from->data->file - run->input.shards);
        t->partner = t;
    }
}

task *task_for(const conversion *run, const weight *w) {
    return &run->tasks[w - run->weights.items];
}

static const stored_tensor *add_output(task *t, const char *suffix, const stored_dtype *dtype,
                                       json_object *shape) {
    t->outputs[t->output_count] =
        st_new_tensor(format_text("%s%s", t->from->name, suffix), dtype, shape);
    return &t->outputs[t->output_count++];
}

static void plan_plain(task *t, action which, const stored_dtype *dtype) {
    const weight *from = t->from;
    t->action = which;
    t->to = (weight){.name = from->name,
                     .data = add_output(t, "", dtype, shape_of(from)),
                     .is_matrix = from->is_matrix,
                     .rows = from->rows,
                     .columns = from->columns};
}

void plan_copy(task *t) { plan_plain(t, COPIED, t->from->data->dtype); }

void plan_decoded(task *t, mxk_dtype dtype) { plan_plain(t, DECODED, stored_dtype_for(dtype)); }

void plan_quantised(task *t, const layout *format) {
    const int64_t rows = t->from->rows, columns = t->from->columns;
    weight *to = &t->to;
    t->action = QUANTISED;
    *to = (weight){.name = t->from->name,
                   .encoding = PACKED,
                   .format = format,
                   .is_matrix = true,
                   .rows = rows,
                   .columns = columns};
    if (!format->block) {
        if (columns > LONGEST_WHOLE_ROW)
            fatal(
                "%s has rows of more than %d elements, too many for %s; --ignore keeps it as it is",
                to->name, LONGEST_WHOLE_ROW, format->name);
        to->encoding = BLOCK_FP8;
        to->tile_rows = 1, to->tile_columns = columns;
    }
    to->data = add_output(t, format->codes_suffix, stored_dtype_for(format->codes_dtype),
                          st_new_shape(2, (int64_t[]){rows, columns / codes_per_byte(format)}));
    to->scales =
        add_output(t, SCALE_SUFFIX, stored_dtype_for(format->scale_dtype),
                   st_new_shape(2, (int64_t[]){rows, format->block ? columns / format->block : 1}));
    if (format->has_global_scale)
        to->global_scale = add_output(t, GLOBAL_SCALE_SUFFIX, stored_dtype_for(MXK_F32),
                                      st_new_shape(1, (int64_t[]){1}));
}

void warn(conversion *run, const char *format, ...) {
    va_list list;
    va_start(list, format);
    char *text = format_list(format, list);
    va_end(list);
    complain("warning: %s", text);
    append_text(run->warnings, text);
    free(text);
}

void note(conversion *run, const char *format, ...) {
    va_list list;
    va_start(list, format);
    char *text = format_list(format, list);
    va_end(list);
    append_text(run->notes, text);
    free(text);
}

static void lay_out_shard(output_shard *shard, json_object *names) {
    stored_tensor **tensors =
        require_memory(calloc(3 * shard->task_count + 1, sizeof(stored_tensor *)));
    size_t count = 0;
    for (task **t = shard->tasks; t < shard->tasks + shard->task_count; t++) {
        shard->input_bytes += stored_bytes((*t)->from);
        for (stored_tensor *output = (*t)->outputs; output < (*t)->outputs + (*t)->output_count;
             output++) {
            if (json_object_object_get_ex(names, output->name, NULL))
                fatal("the output would have two tensors named %s", output->name);
            put(names, output->name, NULL);
            tensors[count++] = output;
        }
    }
    shard->header = lay_out_safetensors(tensors, count, shard->metadata);
    free(tensors);
}

static void lay_out(conversion *run) {
    const task *const end = run->tasks + run->weights.count;
    for (const task *t = run->tasks; t < end; t++) run->shards[t->shard].task_count++;
    for (output_shard *shard = run->shards; shard < run->shards + run->input.shard_count; shard++) {
        shard->tasks = require_memory(calloc(shard->task_count + 1, sizeof(task *)));
        shard->task_count = 0;
    }
    for (task *t = run->tasks; t < end; t++)
        run->shards[t->shard].tasks[run->shards[t->shard].task_count++] = t;
    json_object *names = new_object();
    for (int i = 0; i < run->input.shard_count; i++) lay_out_shard(&run->shards[i], names);
    json_object_put(names);
}

static outcome write_file(conversion *run) {
    const options *given = run->given;
    check_file_destination(run);
    output_open(given->output, NULL, run->shards->header.file_bytes,
                common_readers(run->input.readers, readers_of(given->output)));
    worker_pool pool = pool_create(&given->context);
    progress_begin(run->shards->input_bytes);
    write_shard(run, run->shards, &pool);
    require_same_model(&run->input);
    check_file_destination(run); /* it may have appeared meanwhile */
    output_commit();
    sync_parent(given->output);
    progress_end();
    pool_destroy(&pool);
    return (outcome){.written = 1, .bytes_read = run->shards->input_bytes, .is_complete = true};
}

/* It refuses what the run itself would. */
static outcome dry_run(const conversion *run) {
    if (run->config) {
        char *out = locate_folder_destination(run);
        check_folder_destination(run, out);
        free(out);
    } else {
        check_file_destination(run);
    }
    return (outcome){0};
}

static void free_conversion(conversion *run) {
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        while (t->output_count) st_release(&t->outputs[--t->output_count]);
        free(t->reason);
        free(t->subtree);
    }
    for (output_shard *shard = run->shards; shard < run->shards + run->input.shard_count; shard++) {
        json_object_put(shard->metadata);
        free(shard->header.bytes);
        free(shard->tasks);
    }
    free(run->tasks);
    free(run->shards);
    json_object_put(run->config);
    json_object_put(run->dropped), json_object_put(run->notes), json_object_put(run->warnings);
    free_side_files(&run->others);
    free_weights(&run->weights);
    close_model(&run->input);
}

void finish_conversion(conversion *run) {
    lay_out(run);
    const outcome done = run->given->dry_run ? dry_run(run)
                         : run->config       ? write_folder(run)
                                             : write_file(run);
    summarise(run, &done);
    free_conversion(run);
}
