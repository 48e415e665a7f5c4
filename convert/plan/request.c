#include "plan/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/common.h"
#include "model/rules.h"
#include "ops/mx/scale_rules.h"

static const layout *parse_format(const char *text) {
    for (int i = 0; i < LAYOUT_COUNT; i++)
        if (strcasecmp(text, layouts[i].name) == 0) return &layouts[i];
    refuse_option("--format is \"%s\"; it must be mxfp4, mxfp8 or nvfp4", text);
}

static mxk_scale_rule parse_scale_rule(const char *text) {
    const mxk_choices *rules = &mxk_rule_choices;
    char list[256] = "";
    for (int i = 0, used = 0; rules->names[i]; i++) {
        if (rules->c_only >> i & 1) continue;
        if (strcasecmp(text, rules->names[i]) == 0) return (mxk_scale_rule)i;
        used += snprintf(list + used, sizeof list - (size_t)used, "%s%s", used ? ", " : "",
                         rules->names[i]);
    }
    refuse_option("--scale-rule is \"%s\"; it must be one of %s", text, list);
}

static mxk_dtype parse_dtype(const char *text) {
    static const char *const spellings[][2] = {[MXK_F32] = {"float32", "fp32"},
                                               [MXK_F16] = {"float16", "fp16"},
                                               [MXK_BF16] = {"bfloat16", "bf16"}};
    for (mxk_dtype dtype = MXK_F32; dtype <= MXK_BF16; dtype++)
        if (strcasecmp(text, mxk_dtype_name(dtype)) == 0 ||
            strcasecmp(text, spellings[dtype][0]) == 0 ||
            strcasecmp(text, spellings[dtype][1]) == 0)
            return dtype;
    refuse_option("--dtype is \"%s\"; it must be bf16, f16 or f32", text);
}

/* Job arrays count from 0 or from 1, so part 0 is also part N. */
static void parse_part(const char *text, request *parsed) {
    char *slash, *end;
    const long part = strtol(text, &slash, 10), parts = strtol(slash + (*slash == '/'), &end, 10);
    if (slash == text || *slash != '/' || *end || parts < 1 || parts > INT32_MAX || part < 0 ||
        part > parts)
        refuse_option("--part is \"%s\"; it must be I/N, with I from 1 to N, or from 0 to N - 1",
                      text);
    parsed->part = (int)part;
    parsed->parts = (int)parts;
}

static int64_t parse_size(const char *text) {
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},         {"kB", 1e3},     {"MB", 1e6},    {"GB", 1e9},
                 {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
    char *unit;
    const double number = strtod(text, &unit);
    for (size_t i = 0; i < MXK_COUNT(units); i++) {
        const double bytes = number * units[i].bytes;
        if (strcasecmp(unit, units[i].name) == 0 && bytes >= 1 && bytes < 0x1p62)
            return (int64_t)bytes;
    }
    refuse_option("--shard-size is \"%s\"; it must be a size such as 5GB or 500MiB", text);
}

static void require_consistent(const request *parsed, const mxk_convert_options *options) {
    const bool has_codes = parsed->callbacks->supply_codes;
    if (parsed->format && options->dtype)
        refuse_option("--dtype is for dequantising, so it cannot go with --format");
    if (!parsed->format && (options->scale_rule || options->ignore_count || has_codes))
        refuse_option(
            "--scale-rule, --ignore and supplied codes are for quantising, and need --format");
    if (parsed->format && has_global_scale(parsed->format) && parsed->scale_rule != MXK_SCALE_MSE &&
        parsed->scale_rule != MXK_SCALE_COMPRESSED_TENSORS)
        refuse_option(
            "%s has no power-of-two scales, so --scale-rule must be compressed_tensors or mse",
            parsed->format->name);
    if (options->codes_version && !has_codes)
        refuse_option("codes_version is given, but no codes are");
    if (has_codes && parsed->parts && !options->codes_version)
        refuse_option(
            "parts that supply codes need a codes_version, to tell that they belong together");
}

request read_request(const mxk_context *context, const mxk_convert_options *options,
                     const mxk_callbacks *callbacks) {
    request parsed = {
        .input = options->input,
        .output = options->output,
        .format = options->format ? parse_format(options->format) : NULL,
        .scale_rule = options->scale_rule ? parse_scale_rule(options->scale_rule)
                                          : MXK_SCALE_COMPRESSED_TENSORS,
        .dtype = options->dtype ? parse_dtype(options->dtype) : MXK_BF16,
        .ignored = new_memory(options->ignore_count, sizeof(ignore_rule)),
        .ignored_count = options->ignore_count,
        .shard_bytes = options->shard_size ? parse_size(options->shard_size) : 0,
        .codes_version = options->codes_version,
        .force = options->force,
        .dry_run = options->dry_run,
        .context = MXK_CONTEXT,
        .callbacks = callbacks,
    };
    for (size_t i = 0; i < options->ignore_count; i++)
        parsed.ignored[i] =
            (ignore_rule){options->ignore[i], compile_pattern(options->ignore[i]), false};
    if (options->part) parse_part(options->part, &parsed);
    require_consistent(&parsed, options);
    require_ok(mxk_context_resolve(context, &parsed.context));
    return parsed;
}
