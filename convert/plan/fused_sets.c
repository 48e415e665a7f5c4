#include "plan/fused_sets.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/hash.h"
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
    release(module);
    return key;
}

void keep_whole_sets(const conversion *run) {
    json_object *kept = new_object(); /* each set's reason */
    for (int pass = 0; pass < 2; pass++) {
        for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
            const size_t experts = experts_prefix(t->from);
            char *key =
                experts ? format_text("%.*s", (int)experts, t->from->name) : set_of(t->from);
            json_object *cause = key ? json_object_object_get(kept, key) : NULL;
            if (key && !cause && t->keeps_its_set) {
                const char *reason =
                    format_text("runtimes fuse it with %s, which is kept", t->from->name);
                put_text(kept, key, reason);
                release(reason);
            }
            if (cause && !t->reason) t->reason = json_object_get_string(cause);
            release(key);
        }
    }
}

typedef struct member {
    uint64_t set; /* its hash */
    task *task;
} member;

static int by_set(const void *a, const void *b) {
    const uint64_t x = ((const member *)a)->set, y = ((const member *)b)->set;
    return (x > y) - (x < y);
}

/* If two sets ever had one hash, they would share a global scale, which is still a right file. */
void link_partners(const conversion *run) {
    member *members = new_memory(run->weights.count, sizeof *members);
    size_t count = 0;
    for (task *t = run->tasks; t < run->tasks + run->weights.count; t++) {
        const char *key = needs_global_scale(t) && !t->has_unit_scale ? set_of(t->from) : NULL;
        if (key) members[count++] = (member){hash_of_text(key), t};
        release(key);
    }
    qsort(members, count, sizeof *members, by_set);
    for (size_t i = 1; i < count; i++) {
        if (members[i].set != members[i - 1].set) continue;
        members[i].task->partner = members[i - 1].task->partner;
        members[i - 1].task->partner = members[i].task;
    }
    release(members);
}
