#include "conversion.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/common.h"
#include "core/parallel.h"
#include "output_file.h"
#include "report.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int worker_count(const conversion *run) {
    enum { MOST = 32 }; /* more would only wait for the files, and each takes a megabyte */
    return (int)mxk_min(run->given->context.threads, MOST);
}

void begin_conversion(conversion *run, const options *given) {
    *run = (conversion){.given = given, .started = now()};
    if (!st_open(&run->input, given->input)) exit(EXIT_FAILURE);
    run->outputs = require_memory(calloc(2 * run->input.count + 1, sizeof *run->outputs));
    const size_t bytes = (size_t)worker_count(run) * sizeof(worker);
    run->workers = memset(require_memory(aligned_alloc(alignof(worker), bytes)), 0, bytes);
}

void plan_copy(conversion *run, const st_tensor *source) {
    st_tensor *target = &run->outputs[run->output_count++];
    *target = *source;
    target->name = format_text("%s", source->name);
    json_object_get(target->shape);
}

void plan_matrix(conversion *run, char *name, mxk_dtype dtype, int64_t rows, int64_t columns) {
    run->outputs[run->output_count++] = st_new_matrix(name, dtype, rows, columns);
}

void open_output(conversion *run) {
    output_open(run->given->output, run->given->force, run->input.fd);
    run->output_bytes = st_write_header(run->outputs, run->output_count, run->input.metadata);
}

static void read_bytes(const conversion *run, int64_t offset, void *bytes, int64_t count) {
    if (!st_read(&run->input, offset, bytes, count)) fatal("nothing was written");
}

void copy_tensor(conversion *run, const st_tensor *source, const st_tensor *target) {
    uint8_t *buffer = run->workers->values;
    const int64_t room = sizeof run->workers->values;
    for (int64_t at = 0; at < source->bytes; at += room) {
        const int64_t count = mxk_min(source->bytes - at, room);
        read_bytes(run, source->offset + at, buffer, count);
        output_write(target->offset + at, buffer, count);
    }
}

/* Between a view of a piece and element `first` on of a tensor in one of the files. */
static void move_view(const conversion *run, const mxk_tensor *view, const st_tensor *tensor,
                      int64_t first, bool reading) {
    const int64_t offset = tensor->offset + first * mxk_dtype_bits(view->dtype) / 8;
    if (reading)
        read_bytes(run, offset, view->data, (int64_t)mxk_nbytes(view));
    else
        output_write(offset, view->data, (int64_t)mxk_nbytes(view));
}

static void move_side(const conversion *run, const piece *part, bool values, bool reading) {
    if (values) {
        move_view(run, &part->values, part->of->values, part->first, reading);
        return;
    }
    move_view(run, &part->codes, part->of->codes, part->first, reading);
    move_view(run, &part->scales, part->of->scales, part->first / LAYOUT_BLOCK, reading);
}

static void convert_piece(const piece *part) {
    const mxk_mx_params *params = &part->of->params;
    const double start = now();
    require_ok(
        part->of->quantizing
            ? mxk_mx_quantize(part->context, &part->values, params, &part->codes, &part->scales)
            : mxk_mx_dequantize(part->context, &part->codes, &part->scales, params, &part->values));
    part->by->kernel_seconds += now() - start;
    part->by->kernel_bytes +=
        (int64_t)(mxk_nbytes(&part->values) + mxk_nbytes(&part->codes) + mxk_nbytes(&part->scales));
}

typedef struct weight_job {
    const conversion *run;
    const weight *which;
    void (*inspect)(const piece *part);
    _Atomic int64_t next_element;
} weight_job;

/* Worker `index` takes pieces until none is left. */
static void work(void *argument, int64_t index, int64_t end) {
    (void)end;
    weight_job *job = argument;
    const weight *which = job->which;
    mxk_context alone = job->run->given->context;
    alone.threads = 1;
    piece part = {.of = which, .by = &job->run->workers[index], .context = &alone};
    while ((part.first = atomic_fetch_add(&job->next_element, PIECE_ELEMENTS)) <
           which->values->elements) {
        const int64_t count = mxk_min(which->values->elements - part.first, PIECE_ELEMENTS);
        part.values = mxk_vector(part.by->values, which->values->dtype->ours, count);
        part.codes = mxk_vector(part.by->codes, which->params.element, count);
        part.scales = mxk_vector(part.by->scales, MXK_E8M0, count / LAYOUT_BLOCK);
        move_side(job->run, &part, which->quantizing, true);
        convert_piece(&part);
        job->inspect(&part);
        move_side(job->run, &part, !which->quantizing, false);
    }
}

void convert_weight(conversion *run, const weight *which, void (*inspect)(const piece *part)) {
    const mxk_context *context = &run->given->context;
    weight_job job = {run, which, inspect, 0};
    const int64_t pieces = mxk_div_up(which->values->elements, PIECE_ELEMENTS);
    mxk_parallel_for(context, mxk_min(pieces, worker_count(run)), 1, work, &job);
}

void finish_conversion(conversion *run, size_t converted) {
    output_commit();
    const double seconds = now() - run->started;
    const double before = (double)run->input.file_bytes, after = (double)run->output_bytes;
    say("wrote    %s, with %zu weight%s converted", run->given->output, converted,
        converted == 1 ? "" : "s");
    say("size     %.2f MB -> %.2f MB (%.1f%%)", before * 1e-6, after * 1e-6, 100 * after / before);
    say("time     %.2f s, %.2f GB/s read and written", seconds, (before + after) * 1e-9 / seconds);

    double bytes = 0, busy = 0;
    for (int i = 0; i < worker_count(run); i++) {
        bytes += (double)run->workers[i].kernel_bytes;
        busy += run->workers[i].kernel_seconds;
    }
    if (busy > 0)
        say("kernel   %s, %.1f GB/s a thread", mxk_isa_name(run->given->context.max_isa),
            bytes * 1e-9 / busy);
}

void free_conversion(conversion *run) {
    for (size_t i = 0; i < run->output_count; i++) {
        free((char *)run->outputs[i].name);
        json_object_put(run->outputs[i].shape);
    }
    free(run->selected);
    free(run->outputs);
    free(run->workers);
    st_close(&run->input);
}
