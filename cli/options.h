/* The command line, and the commands that act on it. */
#ifndef MXKIT_CLI_OPTIONS_H
#define MXKIT_CLI_OPTIONS_H

#include <regex.h>

#include <mxkit/mxkit.h>

#include "messages.h"
#include "model/layouts.h"

typedef struct ignore_rule {
    const char *text;
    regex_t regex;
    bool is_used;
} ignore_rule;

typedef struct options {
    const char *input, *output; /* or A and B */
    const layout *format;
    mxk_scale_rule scale_rule;
    mxk_dtype dtype;
    ignore_rule *ignored;
    int ignored_count;
    int part, parts; /* 0 without --part */
    bool force, dry_run, json;
    mxk_context context; /* resolved */
} options;

typedef struct command {
    const char *name;
    void (*run)(const options *given);
    const char *flags; /* the letters, in options.c, of those it takes */
    int path_count;
    const char *paths; /* as the help names them */
} command;

/* `argv` starts at the command's name. Exits on --help, or with EXIT_USAGE. */
void parse_options(const command *which, int argc, char **argv, options *parsed);
void free_options(options *parsed);

void print_help(void);

void run_quantize(const options *given);
void run_dequantize(const options *given);
void run_inspect(const options *given);
void run_compare(const options *given);
void run_info(const options *given);

#endif
