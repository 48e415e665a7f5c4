#include "plan/fused_sets.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/config.h"
#include "model/experts.h"
#include "model/rules.h"

/* A new string that the members of a set have in common, or NULL for a weight that is in none. */
static char *set_of(const weight *w) {
    if (!is_weight_matrix(w)) return NULL;
    char *module = module_of(w), *key = NULL;
    const char *leaf = leaf_of(module);
    const bool is_input_of_block =
        !is_listed(leaf, output_layers) && !isdigit((unsigned char)*leaf);
    if (is_input_of_block && (leaf != module || is_listed(leaf, fused_at_the_top)))
        key = format_text("%.*s %" PRId64, (int)(leaf - module), module, w->columns);
    free(module);
    return key;
}

void keep_whole_sets(const conversion *run) {
    json_object *kept = new_object();
    for (int pass = 0; pass < 2; pass++) {
        for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
            const size_t experts = experts_prefix(t->from);
            char *key =
                experts ? format_text("%.*s", (int)experts, t->from->name) : set_of(t->from);
            json_object *cause = key ? json_object_object_get(kept, key) : NULL;
            if (key && !cause && t->keeps_its_set) put_text(kept, key, t->from->name);
            if (cause && !t->reason)
                t->reason = format_text("runtimes fuse it with %s, which is kept",
                                        json_object_get_string(cause));
            free(key);
        }
    }
    json_object_put(kept);
}

void link_partners(const conversion *run) {
    json_object *firsts = new_object();
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        char *key = t->to.global_scale && !t->has_unit_scale ? set_of(t->from) : NULL;
        json_object *index = key ? json_object_object_get(firsts, key) : NULL;
        if (index) {
            task *first = &run->tasks[json_object_get_int64(index)];
            t->partner = first->partner;
            first->partner = t;
        } else if (key) {
            put_int(firsts, key, t - run->tasks);
        }
        free(key);
    }
    json_object_put(firsts);
}
