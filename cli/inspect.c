/* mxkit inspect. */
#include "options.h"
#include "reports.h"

static void print_tensor(void *state, json_object *tensor) {
    (void)state;
    say("%-10s%11s  %-18s %s", text_of(tensor, "format"), size_of(tensor, "bytes").text,
        shape_text(tensor), text_of(tensor, "name"));
}

static bool print_table(void *state, const mxk_report *report) {
    if (!mxk_report_tensors(report, print_tensor, state)) return false;
    say("%s", "");
    json_object *summary = mxk_report_summary(report), *formats = member(summary, "formats");
    json_object_iter format;
    json_object_object_foreachC (formats, format) {
        const long long elements = integer_of(format.val, "elements"),
                        bytes = integer_of(format.val, "bytes");
        say("%-10s%11s  tensors: %lld, elements: %lld, bits each: %.2f", format.key,
            format_size((double)bytes).text, integer_of(format.val, "tensors"), elements,
            elements ? 8 * (double)bytes / (double)elements : 0);
    }
    say("%-10s%11s  shards: %lld, elements: %lld", "all", size_of(summary, "bytes").text,
        integer_of(summary, "shards"), integer_of(summary, "elements"));
    return true;
}

void run_inspect(const options *given) {
    const mxk_callbacks callbacks = {.report = given->json ? print_json : print_table};
    exit_unless_done(mxk_inspect(given->conversion.input, &callbacks));
}
