/* mxkit quantize and mxkit dequantize. */
#include <signal.h>

#include "options.h"
#include "progress.h"
#include "reports.h"
#include "summary.h"

static _Atomic int caught;

static void on_signal(int number) { caught = number; }

/* The first signal cancels the run, which then removes its unfinished files. A second one kills. */
static void catch_endings(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    const struct sigaction once = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction before;
        sigaction(endings[i], NULL, &before);
        if (before.sa_handler != SIG_IGN) sigaction(endings[i], &once, NULL); /* as under nohup */
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is a write error, with a message */
}

static bool draw_or_cancel(void *state, int64_t done, int64_t total) {
    return !caught && draw_progress(state, done, total);
}

static void print_warning(void *state, const char *text) {
    (void)state;
    complain("warning: %s", text);
}

void run_conversion(const options *given) {
    const mxk_callbacks callbacks = {
        .state = (void *)given,
        .progress = draw_or_cancel,
        .warn = print_warning,
        .report = given->json ? print_json : print_summary,
    };
    catch_endings();
    const mxk_convert_result result = mxk_convert(&given->context, &given->conversion, &callbacks);
    show_status("");
    if (caught) raise(caught);
    exit_unless_done(result);
}
