/* What the three public functions share: how they start, and how they report. */
#ifndef MXKIT_CONVERT_ENTRY_H
#define MXKIT_CONVERT_ENTRY_H

#include "io/json_text.h"
#include "io/progress.h"

typedef struct entry {
    const mxk_callbacks *callbacks; /* never NULL */
    progress progress;
    const void *arguments;
} entry;

/* Runs `body` in a scope, apart from the caller's locale and floating-point mode. */
mxk_convert_result enter(void (*body)(entry *call), const void *arguments,
                         const mxk_callbacks *callbacks);

/* `describe` appends entry `index` of the report's tensors to an array. */
void send_report(const entry *call, json_object *summary, size_t tensor_count,
                 void (*describe)(const void *source, size_t index, json_object *tensors),
                 const void *source);

#endif
