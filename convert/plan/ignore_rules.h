/* The user's --ignore patterns. */
#ifndef MXKIT_CONVERT_IGNORE_RULES_H
#define MXKIT_CONVERT_IGNORE_RULES_H

#include "model/weights.h"
#include "plan/request.h"

/* Whether one matches in the weight's name or its module's. Those that do are marked as used.
 * Families have many names for fused experts, so the pattern "experts" always matches those. */
bool is_ignored(const request *given, const weight *w, bool are_experts);

#endif
