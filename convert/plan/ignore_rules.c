#include "plan/ignore_rules.h"

#include <stdlib.h>
#include <string.h>

#include "model/rules.h"

bool is_ignored(const request *given, const weight *w, bool are_experts) {
    char *module = module_of(w);
    bool ignored = false;
    for (ignore_rule *rule = given->ignored; rule < given->ignored + given->ignored_count; rule++)
        if (matches(rule->regex, module) || matches(rule->regex, w->name) ||
            (are_experts && strcmp(rule->text, "experts") == 0))
            ignored = rule->is_used = true;
    release(module);
    return ignored;
}
