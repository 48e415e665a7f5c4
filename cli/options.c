#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "messages.h"
#include "ops/mx/scale_rules.h"

static const layout *parse_format(const char *text) {
    for (int i = 0; i < LAYOUT_COUNT; i++)
        if (strcasecmp(text, layouts[i].name) == 0) return &layouts[i];
    fatal_usage("--format is \"%s\"; it must be mxfp4, mxfp8 or nvfp4", text);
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
    fatal_usage("--scale-rule is \"%s\"; it must be one of %s", text, list);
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
    fatal_usage("--dtype is \"%s\"; it must be bf16, f16 or f32", text);
}

static int32_t parse_threads(const char *text) {
    char *end;
    const long threads = strtol(text, &end, 10);
    if (*end || threads < 1 || threads > INT32_MAX)
        fatal_usage("--threads is \"%s\"; it must be a whole number from 1", text);
    return (int32_t)threads;
}

/* Job arrays count from 0 or from 1, so part 0 is also part N. */
static void parse_part(const char *text, options *parsed) {
    char *slash, *end;
    const long part = strtol(text, &slash, 10), parts = strtol(slash + (*slash == '/'), &end, 10);
    if (slash == text || *slash != '/' || *end || parts < 1 || parts > INT32_MAX || part < 0 ||
        part > parts)
        fatal_usage("--part is \"%s\"; it must be I/N, with I from 1 to N, or from 0 to N - 1",
                    text);
    parsed->part = (int)part;
    parsed->parts = (int)parts;
}

static void parse_ignore(const char *text, ignore_rule *rule) {
    rule->text = text;
    const int error = regcomp(&rule->regex, text, REG_EXTENDED | REG_NOSUB);
    if (!error) return;
    char why[128];
    regerror(error, &rule->regex, why, sizeof why);
    fatal_usage("--ignore \"%s\" is no regular expression: %s", text, why);
}

/* getopt gives an argument that is no flag as this, in its place, whatever POSIXLY_CORRECT says. */
enum { POSITIONAL = 1 };

static void add_file(const command *which, const char *path, options *parsed) {
    if ((parsed->input != NULL) + (parsed->output != NULL) == which->path_count)
        fatal_usage("unexpected argument \"%s\"", path);
    *(parsed->input ? &parsed->output : &parsed->input) = path;
}

static void parse_flags(const command *which, int argc, char **argv, options *parsed) {
    static const struct option flags[] = {
        {"format", required_argument, NULL, 'f'},  {"scale-rule", required_argument, NULL, 's'},
        {"ignore", required_argument, NULL, 'i'},  {"dtype", required_argument, NULL, 'd'},
        {"threads", required_argument, NULL, 't'}, {"force", no_argument, NULL, 'F'},
        {"plugin", required_argument, NULL, 'p'},  {"dry-run", no_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},          {"part", required_argument, NULL, 'P'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    for (;;) {
        const char *word = argv[optind];
        const int flag = getopt_long(argc, argv, "-:h", flags, NULL);
        if (flag == -1) break;
        if (flag == ':') fatal_usage("%s needs a value", word);
        if (flag != POSITIONAL && flag != 'h' && !strchr(which->flags, flag))
            fatal_usage("%s has no option %s", which->name, word);
        switch (flag) {
        case 'f': parsed->format = parse_format(optarg); break;
        case 's': parsed->scale_rule = parse_scale_rule(optarg); break;
        case 'i': parse_ignore(optarg, &parsed->ignored[parsed->ignored_count++]); break;
        case 'd': parsed->dtype = parse_dtype(optarg); break;
        case 't': parsed->context.threads = parse_threads(optarg); break;
        case 'p': require_ok(mxk_plugin_load(optarg)); break;
        case 'n': parsed->dry_run = true; break;
        case 'j': parsed->json = true; break;
        case 'P': parse_part(optarg, parsed); break;
        case 'F': parsed->force = true; break;
        case 'h': print_help(); exit(EXIT_SUCCESS);
        default: add_file(which, optarg, parsed); break;
        }
    }
    while (optind < argc) add_file(which, argv[optind++], parsed); /* after "--" */
}

void parse_options(const command *which, int argc, char **argv, options *parsed) {
    *parsed = (options){
        .scale_rule = MXK_SCALE_COMPRESSED_TENSORS,
        .dtype = MXK_BF16,
        .ignored = require_memory(calloc((size_t)argc, sizeof(ignore_rule))),
        .context = MXK_CONTEXT,
    };
    parse_flags(which, argc, argv, parsed);
    if (which->path_count && !(which->path_count == 1 ? parsed->input : parsed->output))
        fatal_usage("%s needs %s", which->name, which->paths);
    if (strchr(which->flags, 'f') && !parsed->format)
        fatal_usage("%s needs --format mxfp4, mxfp8 or nvfp4", which->name);
    if (parsed->format && parsed->format->has_global_scale && parsed->scale_rule != MXK_SCALE_MSE &&
        parsed->scale_rule != MXK_SCALE_COMPRESSED_TENSORS)
        fatal_usage(
            "%s has no power-of-two scales, so --scale-rule must be compressed_tensors or mse",
            parsed->format->name);
    require_ok(mxk_context_resolve(&parsed->context, &parsed->context));
}

void free_options(options *parsed) {
    for (int i = 0; i < parsed->ignored_count; i++) regfree(&parsed->ignored[i].regex);
    free(parsed->ignored);
}
