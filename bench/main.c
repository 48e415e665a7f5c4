/* Prints, as Markdown, how each kernel compares with its traffic ceiling. */
#include <getopt.h>
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/common.h"
#include "measure.h"

static const char usage[] =
    "usage: mxkit-bench [options]\n"
    "  --case RE         only the cases whose name matches\n"
    "  --tier RE         only the tiers whose name matches\n"
    "  --shape RxC       measure this shape, not the usual ones; may be given 16 times\n"
    "  --rounds N        samples for each figure in each of 5 passes (default 5)\n"
    "  --threads N       after one thread, this many and not all; 1 measures one alone\n"
    "  --against FILE    also time this other libmxkit, and print its time over ours\n"
    "  --idle            time single calls, each after a sleep that parks the other threads\n"
    "  --malloc          buffers from plain malloc, not aligned huge pages\n";

enum { MAX_SHAPES = 2 * 16, MAX_CASES = 128 }; /* an indexed case has each shape on both axes */

/* Cases that share their shapes, and so their tables. */
typedef struct suite {
    const bench_case *cases[MAX_CASES];
    bench_shape shapes[MAX_SHAPES];
    int case_count, shape_count;
    measurement results[MAX_CASES][MAX_SHAPES][2][PASSES]; /* on one thread, and on all */
} suite;

enum { PLAIN, INDEXED, SUITES };

typedef struct plan {
    suite suites[SUITES];
    method how;
    library other;
    int threads;
    bool plain_memory;
} plan;

static _Noreturn void fail_usage(void) {
    fputs(usage, stderr);
    exit(2);
}

static bool matches(const char *pattern, const char *name) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0) fail_usage();
    const bool found = regexec(&regex, name, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static void add_shape(suite *to, bench_shape shape) {
    if (to->shape_count == MAX_SHAPES) fail_usage();
    to->shapes[to->shape_count++] = shape;
}

static void read_shape(plan *run, const char *text) {
    char *end;
    const int64_t rows = strtol(text, &end, 10),
                  columns = *end == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end || rows < 1 || columns < 1) fail_usage();
    add_shape(&run->suites[PLAIN], (bench_shape){.rows = rows, .columns = columns});
    for (int axis = 1; axis >= 0; axis--)
        add_shape(&run->suites[INDEXED], (bench_shape){rows, columns, rows, columns, axis});
}

static void add_usual_shapes(plan *run) {
    static const int64_t plain[][2] = {
        {1, 4096}, {64, 4096}, {512, 4096}, {16384, 4096}, {16384, 2880}};
    static const bench_shape indexed[] = {{4096, 4096, 4096, 4096, 1},
                                          {4096, 4096, 4096, 4096, 0},
                                          {8192, 256, 65536, 1, 0},
                                          {512, 32000, 512, 64, 1}};
    for (size_t i = 0; i < MXK_COUNT(plain); i++)
        add_shape(&run->suites[PLAIN], (bench_shape){.rows = plain[i][0], .columns = plain[i][1]});
    for (size_t i = 0; i < MXK_COUNT(indexed); i++) add_shape(&run->suites[INDEXED], indexed[i]);
}

static void read_options(int argc, char **argv, plan *run) {
    static const struct option options[] = {{"case", required_argument, NULL, 'c'},
                                            {"tier", required_argument, NULL, 't'},
                                            {"shape", required_argument, NULL, 's'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"threads", required_argument, NULL, 'j'},
                                            {"against", required_argument, NULL, 'a'},
                                            {"malloc", no_argument, NULL, 'm'},
                                            {"idle", no_argument, NULL, 'i'},
                                            {0}};
    const char *case_pattern = ".", *tier_pattern = ".";
    run->how.rounds = 5;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'c': case_pattern = optarg; break;
        case 't': tier_pattern = optarg; break;
        case 's': read_shape(run, optarg); break;
        case 'r': run->how.rounds = (int)mxk_min(strtol(optarg, NULL, 10), MAX_ROUNDS); break;
        case 'j': run->threads = (int)strtol(optarg, NULL, 10); break;
        case 'a':
            run->other = open_library(optarg);
            run->how.other = &run->other;
            break;
        case 'm': run->plain_memory = true; break;
        case 'i': run->how.idle = true; break;
        default: fail_usage();
        }
    }
    if (optind < argc || run->how.rounds < 1) fail_usage();

    if (!run->suites[PLAIN].shape_count) add_usual_shapes(run);
    for (int i = 0; i < bench_case_count; i++) {
        suite *to = &run->suites[takes_indices(&bench_cases[i]) ? INDEXED : PLAIN];
        if (run->how.other && !has_call(run->how.other, &bench_cases[i])) continue;
        if (!matches(case_pattern, bench_cases[i].name)) continue;
        if (to->case_count == MAX_CASES) fputs("mxkit-bench: raise MAX_CASES\n", stderr), exit(1);
        to->cases[to->case_count++] = &bench_cases[i];
    }

    mxk_context best = MXK_CONTEXT;
    require(mxk_context_resolve(NULL, &best));
    if (run->threads < 1) run->threads = best.threads;
    for (mxk_isa isa = MXK_ISA_SCALAR; (int)isa < MXK_ISA_COUNT; isa++)
        if (mxk_isa_includes(best.max_isa, isa) && matches(tier_pattern, mxk_isa_name(isa)))
            run->how.tiers |= 1U << isa;
}

typedef void cell_printer(const measurement *result, mxk_isa isa);

static void print_share(const measurement *result, mxk_isa isa) {
    printf("%.0f%%", 100 * result->tiers[isa].share);
}

static void print_time(const measurement *result, mxk_isa isa) {
    const double microseconds = result->tiers[isa].seconds * 1e6;
    printf(microseconds < 100 ? "%.3g" : "%.0f", microseconds);
}

static void print_cycles(const measurement *result, mxk_isa isa) {
    printf("%.1f", result->tiers[isa].cycles);
}

static void print_gain(const measurement *result, mxk_isa isa) {
    printf("%.2f", result->tiers[isa].gain);
}

static void print_ceiling(const measurement *result, mxk_isa isa) {
    (void)isa;
    printf("%.0f", result->ceiling_bytes_per_second * 1e-9);
}

static bool fits(const bench_case *which, const bench_shape *shape) {
    if (which->hadamard && (which->axis ? shape->columns : shape->rows) % 16) return false;
    return mxk_dtype_bits(which->element) != 4 || shape->columns % 2 == 0;
}

static void print_table(const plan *run, const suite *of, const char *title, mxk_isa isa,
                        cell_printer *print) {
    printf("\n| %s: %s |", isa ? mxk_isa_name(isa) : "ceiling", title);
    for (const bench_shape *s = of->shapes; s < of->shapes + of->shape_count; s++) {
        if (s->index_rows) printf(" %" PRId64 " × %" PRId64 " in", s->index_rows, s->index_columns);
        printf(" %" PRId64 " × %" PRId64, s->rows, s->columns);
        if (s->index_rows) printf(", axis %d", s->axis);
        printf(" |");
    }
    printf("\n|---|");
    for (int s = 0; s < of->shape_count; s++) printf("--:|");
    for (int c = 0; c < of->case_count; c++) {
        printf("\n| %s |", of->cases[c]->name);
        for (int s = 0; s < of->shape_count; s++) {
            for (int all = 0; all <= (run->threads > 1) && fits(of->cases[c], &of->shapes[s]);
                 all++) {
                printf(all ? " / " : " ");
                const measurement result = combine_passes(of->results[c][s][all]);
                print(&result, isa);
            }
            printf(" |");
        }
    }
    printf("\n");
}

static void print_suite(const plan *run, const suite *of) {
    print_table(run, of, "GB/s", MXK_ISA_BEST, print_ceiling);
    for (mxk_isa isa = (mxk_isa)(MXK_ISA_COUNT - 1); isa > MXK_ISA_BEST; isa--) {
        if (!(run->how.tiers >> isa & 1)) continue;
        print_table(run, of, "share of the ceiling", isa, print_share);
        print_table(run, of, "µs", isa, print_time);
        print_table(run, of, "cycles per 32 elements", isa, print_cycles);
        if (run->how.other) print_table(run, of, "gain over the other build", isa, print_gain);
    }
}

static void run_pass(const plan *run, suite *of, const buffers *memory, int pass) {
    for (int c = 0; c < of->case_count; c++) {
        for (int s = 0; s < of->shape_count; s++) {
            if (!fits(of->cases[c], &of->shapes[s])) continue;
            workload work;
            prepare_workload(&work, of->cases[c], memory, &of->shapes[s]);
            for (int all = 0; all <= (run->threads > 1); all++)
                of->results[c][s][all][pass] = measure(&work, &run->how, all ? run->threads : 1);
        }
    }
}

int main(int argc, char **argv) {
    static plan run;
    read_options(argc, argv, &run);
    int64_t largest = 1, widest = 1;
    for (const suite *of = run.suites; of < run.suites + SUITES; of++) {
        for (const bench_shape *s = of->shapes; of->case_count && s < of->shapes + of->shape_count;
             s++) {
            largest = mxk_max(largest, mxk_max(s->rows, s->index_rows) * s->columns);
            widest = mxk_max(widest, s->columns);
        }
    }
    static buffers memory;
    allocate_buffers(&memory, largest, widest, run.plain_memory);

    for (int pass = 0; pass < PASSES; pass++) {
        fprintf(stderr, "pass %d of %d\n", pass + 1, PASSES);
        for (int i = 0; i < SUITES; i++) run_pass(&run, &run.suites[i], &memory, pass);
    }

    printf("mxkit %s. Each cell is 1 thread", mxk_version());
    if (run.threads > 1) printf(" / %d threads", run.threads);
    puts(".");
    for (int i = 0; i < SUITES; i++)
        if (run.suites[i].case_count) print_suite(&run, &run.suites[i]);
    return 0;
}
