/* The caller's options, parsed and checked. */
#ifndef MXKIT_CONVERT_REQUEST_H
#define MXKIT_CONVERT_REQUEST_H

#include <regex.h>

#include "io/scope.h"
#include "model/layouts.h"

typedef struct ignore_rule {
    const char *text;
    const regex_t *regex;
    bool is_used;
} ignore_rule;

typedef struct request {
    const char *input, *output;
    const layout *format; /* NULL to dequantise */
    mxk_scale_rule scale_rule;
    mxk_dtype dtype;
    ignore_rule *ignored;
    size_t ignored_count;
    int part, parts;     /* 0 without --part */
    int64_t shard_bytes; /* 0 to keep the input's shards */
    const char *codes_version;
    bool force, dry_run;
    mxk_context context; /* resolved */
    const mxk_callbacks *callbacks;
} request;

request read_request(const mxk_context *context, const mxk_convert_options *options,
                     const mxk_callbacks *callbacks);

#endif
