/* mxkit compare. */
#include "options.h"
#include "progress.h"
#include "reports.h"

typedef struct tally {
    size_t all, different;
} tally;

static void print_tensor(void *state, json_object *tensor) {
    tally *count = state;
    const double error = percent(member(tensor, "error"));
    count->all++;
    count->different += error != 0;
    if (error == 0 || isinf(error))
        say("%10s  %s", error == 0 ? "same" : "differs", text_of(tensor, "name"));
    else
        say("%9.4g%%  %s", error, text_of(tensor, "name"));
}

static bool print_table(void *state, const mxk_report *report) {
    (void)state;
    tally count = {0};
    if (!mxk_report_tensors(report, print_tensor, &count)) return false;
    json_object *summary = mxk_report_summary(report), *unmatched = member(summary, "not_compared");
    json_object_iter entry;
    json_object_object_foreachC (unmatched, entry)
        say("%10s  %s: %s", "-", entry.key, json_object_get_string(entry.val));
    say("%s", "");
    say("%zu of %zu tensors differ, by %.4g%% of the RMS of all A's floats; %d were not compared",
        count.different, count.all, percent(member(summary, "error")),
        json_object_object_length(unmatched));
    return true;
}

void run_compare(const options *given) {
    const mxk_callbacks callbacks = {.progress = draw_progress,
                                     .report = given->json ? print_json : print_table};
    const mxk_convert_options *paths = &given->conversion;
    exit_unless_done(mxk_compare(&given->context, paths->input, paths->output, &callbacks));
}
