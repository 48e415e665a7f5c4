#include "entry.h"

#include <errno.h>
#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "core/fpenv.h"

typedef struct entering {
    void (*body)(entry *call);
    entry call;
} entering;

static void run_body(void *argument) {
    entering *e = argument;
    e->body(&e->call);
}

/* The locale decides how numbers are spelled, and what a regular expression matches. */
mxk_convert_result enter(void (*body)(entry *call), const void *arguments,
                         const mxk_callbacks *callbacks) {
    static const mxk_callbacks none;
    if (!callbacks) callbacks = &none;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) return (mxk_convert_result){MXK_CONVERT_SYSTEM_ERROR, ENOMEM, NULL};
    locale_t callers = uselocale(plain);
    mxk_fpenv saved;
    mxk_fpenv_enter(&saved);
    entering e = {body, {callbacks, {.callbacks = callbacks, .thread = pthread_self()}, arguments}};
    const mxk_convert_result result = attempt(run_body, &e);
    mxk_fpenv_leave(&saved);
    uselocale(callers);
    freelocale(plain);
    return result;
}

struct mxk_report {
    json_object *summary;
    json_stream tensors;
};

void send_report(const entry *call, json_object *summary, size_t tensor_count,
                 void (*describe)(const void *source, size_t index, json_object *tensors),
                 const void *source) {
    const mxk_report report = {summary, {"tensors", true, tensor_count, describe, source}};
    const mxk_callbacks *to = call->callbacks;
    if (to->report && !to->report(to->state, &report)) fail_for_memory();
}

json_object *mxk_report_summary(const mxk_report *report) { return report->summary; }

/* The next two have scopes of their own, so that no failure jumps over the caller's code. */
typedef struct reading {
    const mxk_report *report;
    void *state;
    void (*visit)(void *state, json_object *tensor);
    text_writer *write;
    size_t index;
} reading;

static void visit_tensor(void *argument) {
    const reading *r = argument;
    json_object *one = new_array();
    r->report->tensors.fill(r->report->tensors.source, r->index, one);
    r->visit(r->state, json_object_array_get_idx(one, 0));
}

bool mxk_report_tensors(const mxk_report *report, void (*visit)(void *state, json_object *tensor),
                        void *state) {
    for (reading r = {report, state, .visit = visit}; r.index < report->tensors.steps; r.index++)
        if (!succeeds(visit_tensor, &r)) return false;
    return true;
}

static void write_text(void *argument) {
    const reading *r = argument;
    stream_json(r->report->summary, &r->report->tensors, r->write, r->state);
}

bool mxk_report_text(const mxk_report *report,
                     void (*write)(void *state, const char *json, size_t length), void *state) {
    return succeeds(write_text, &(reading){report, state, .write = write});
}
