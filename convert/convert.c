/* mxk_convert: opens the input, plans, writes and reports. */
#include "containers/containers.h"
#include "conversion_report.h"
#include "plan/dequantize.h"
#include "plan/sharding.h"

typedef struct arguments {
    const mxk_context *context;
    const mxk_convert_options *options;
} arguments;

/* Accounts for all of it, so that nothing is lost in silence. */
static void read_source(conversion *run, const container_reader *reader) {
    const request *given = run->given;
    model *input = &run->input;
    reader->open(input, given->input, run->progress);
    if (given->parts && !input->config)
        refuse_option("--part shares out a folder's shards, and %s is a single file", input->path);
    if (given->shard_bytes && !input->config)
        refuse_option("--shard-size cuts a folder's shards, and %s is a single file", input->path);
    run->weights = reader->find_weights(input);
    run->dropped = reader->account_for(input, &run->weights);
    if (!input->config) return;
    run->config = reader->plain_config(input);
    run->others = find_side_files(input->path, input->files);
}

static void convert(entry *call) {
    const double started = now();
    const arguments *with = call->arguments;
    const request given = read_request(with->context, with->options, call->callbacks);
    conversion run = {
        .given = &given,
        .writer = &compressed_tensors_writer,
        .progress = &call->progress,
        .notes = new_array(),
        .warnings = new_array(),
    };
    read_source(&run, &safetensors_reader);
    mirror_shards(&run);
    (given.format ? run.writer->plan_quantising : plan_dequantising)(&run);
    settle_shards(&run);
    const outcome done = write_output(&run);
    for (const task *t = run.tasks; t < run.tasks + run.weights.count; t++)
        if (t->is_not_finite)
            add_warning(&run, format_text("%s has NaN or Inf, which stays in it", t->from->name));
    report_conversion(call, &run, &done, now() - started);
}

mxk_convert_result mxk_convert(const mxk_context *context, const mxk_convert_options *options,
                               const mxk_callbacks *callbacks) {
    return enter(convert, &(arguments){context, options}, callbacks);
}
