/* What a conversion, or a dry run of one, says at its end. */
#ifndef MXKIT_CLI_SUMMARY_H
#define MXKIT_CLI_SUMMARY_H

#include "convert.h"

/* For mxk_callbacks. `state` is the options. */
bool print_summary(void *state, const mxk_report *report);

#endif
