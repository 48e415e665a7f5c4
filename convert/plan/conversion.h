/* What quantize and dequantize share: a plan with a task for each weight, and carrying it out. */
#ifndef MXKIT_CONVERT_CONVERSION_H
#define MXKIT_CONVERT_CONVERSION_H

#include "model/error_sum.h"
#include "model/side_files.h"
#include "options.h"
#include "run/worker_pool.h"

typedef enum action {
    COPIED,    /* byte for byte */
    QUANTISED, /* to `to.format` */
    DECODED,   /* to plain floats, which may also be a mere change of shape */
} action;

typedef struct task {
    const weight *from;
    weight to; /* whose name is borrowed */
    action action;
    char *reason;
    char *subtree;      /* the component of its name under which everything is kept, or NULL */
    bool are_experts;   /* fused ones, which are kept so */
    bool keeps_its_set; /* it is a linear layer that is kept */
    bool is_loaded_as_expert; /* see VIA_EXPERTS */
    bool needs_f32;           /* see F32_VIA_EXPERTS */
    stored_tensor outputs[3]; /* which several tasks may fill */
    int output_count, shard;

    /* For NVFP4. Those that share a global scale are a ring, which may be of one. */
    struct task *partner;
    bool has_unit_scale; /* 1, whatever the peak */
    bool has_peak;
    _Atomic int32_t peak; /* the bits of the largest magnitude */
    float global_scale;

    error_sum error;
    _Atomic bool is_not_finite;
} task;

typedef struct output_shard {
    task **tasks;
    size_t task_count;
    json_object *metadata;
    file_header header;
    int64_t input_bytes; /* of its tasks */
} output_shard;

typedef struct conversion {
    const options *given;
    model input;
    weight_list weights;
    task *tasks;          /* one for each weight */
    output_shard *shards; /* one for each of the input's */
    json_object *config;  /* of the output, if it is a folder */
    side_files others;    /* likewise */
    json_object *dropped; /* the names of the tensors that the output does without */
    json_object *notes, *warnings;
    double started;
} conversion;

/* Opens the input, and accounts for all of it. Every failure from here on is fatal. */
void begin_conversion(conversion *run, const options *given);

/* Once the list of weights is final. Each task starts in its weight's shard, with no outputs. */
void make_tasks(conversion *run);
task *task_for(const conversion *run, const weight *w);

void plan_copy(task *t);
void plan_quantised(task *t, const layout *format);
void plan_decoded(task *t, mxk_dtype dtype);

/* Says it now, and keeps it for --json. */
void warn(conversion *run, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For the summary: where the output is not quite what was asked for, and why. */
void note(conversion *run, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Lays the shards out. Then, unless it is a dry run, writes them and all that goes with them. */
void finish_conversion(conversion *run);

#endif
