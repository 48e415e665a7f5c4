/* What mxkit knows about models: which tensors are linear layers, and how runtimes fuse them. A
 * file does not record what kind of module a tensor belongs to, so this goes by names and shapes.
 */
#ifndef MXKIT_CLI_RULES_H
#define MXKIT_CLI_RULES_H

#include <stdbool.h>
#include <stddef.h>

/* A module whose weight matrix is kept. The patterns are POSIX extended regular expressions. */
typedef struct keep_rule {
    const char *reason;
    const char *module; /* matches in its name, or else if `negated` does not */
    /* If set, the matrix must also have as many rows as one of these keys of config.json says. */
    const char *row_keys[5];
    bool negated;
    bool whole_subtree; /* the pattern matches one component, and everything under that is kept */
} keep_rule;

extern const keep_rule keep_rules[];
extern const size_t keep_rule_count;

/* Heads that are often tied to the embedding, so that no file has them. They end with NULL. */
extern const char *const tied_heads[];

/* The siblings that runtimes fuse into one matrix have the same number, from 1. Others have 0. */
int fused_set_of(const char *leaf);

/* Tensors that only a quantised checkpoint has, by the last part of their names. */
extern const char quantised_pattern[];

/* Tensors of rank 3 that hold experts. */
extern const char experts_pattern[];

/* Lists of model_type, for is_of_type. */
extern const char conv1d_types[];             /* whose linear layers are stored transposed */
extern const char transposed_expert_types[];  /* whose transposed gate_up_proj is in two halves */
extern const char alternating_expert_types[]; /* whose gate and up take turns instead */
extern const char always_split_types[]; /* which load only split experts under compressed-tensors */
extern const char split_loading_types[]; /* whose split experts transformers fuses again */

#endif
