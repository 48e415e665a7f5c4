/* Splits fused experts into a matrix each, where runtimes load them so, and refuses the others. */
#ifndef MXKIT_CLI_EXPERT_SPLIT_H
#define MXKIT_CLI_EXPERT_SPLIT_H

#include "conversion.h"

/* Changes the list of weights, so it comes before make_tasks. */
void split_or_refuse_experts(conversion *run);

/* Whether it holds all the experts of a layer. `pattern` is experts_pattern, compiled. */
bool is_fused_experts(const weight *w, const regex_t *pattern);

#endif
