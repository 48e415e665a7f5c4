#include "rules.h"

#include <string.h>

#include "core/common.h"

#define LAST(words) "(^|\\.)(" words ")$"
#define ANY(words) "(^|\\.)(" words ")(\\.|$)"

const keep_rule keep_rules[] = {
    {"part of a vision or audio tower",
     ANY("[^.]*(vision|visual|audio_|_projector|resampler)[^.]*|projector|connector|mlp1|vit|vpm"),
     .whole_subtree = true},
    {"an output head",
     .module = LAST(
         "[^.]*lm_head|embed_out|predictions\\.decoder|score|classifier|qa_outputs|shared_head\\."
         "head") "|^([^.0-9]*\\.)?(output|output_layer|output_projection|head|proj_out)$"},
    {"an embedding",
     .module =
         LAST("[^.]*embed[^.]*|([^.]*_)?embs?(_[^.]*)?|wte|wpe|shared|relative_attention_bias")},
    {"a router", .module = LAST("gate|[^.]*expert_gate|wg") "|" ANY("[^.]*router")},
    {"a norm", .module = LAST("[^.]*[Nn]orm")},
    /* For families that name these in their own way. A layer has a number in its name. */
    {"an embedding or a head, by its rows",
     ANY("[0-9]+"),
     {"vocab_size", "padded_vocab_size", "max_position_embeddings", "n_positions"},
     .negated = true},
    {"a router, by its rows",
     "proj|" LAST("w[123qkvo]|fc[12]?|dense[^.]*"),
     {"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"},
     .negated = true},
};
const size_t keep_rule_count = MXK_COUNT(keep_rules);

const char *const tied_heads[] = {"lm_head",
                                  "embed_out",
                                  "proj_out",
                                  "predictions.decoder",
                                  "lm_head.decoder",
                                  "vocab_projector",
                                  "output_projection",
                                  "generator_lm_head",
                                  NULL};

int fused_set_of(const char *leaf) {
    static const char *const sets[][3] = {
        {"q_proj", "k_proj", "v_proj"},
        {"gate_proj", "up_proj"},
        {"w1", "w3"},
        {"wq", "wk", "wv"},
        {"query", "key", "value"},
        {"q_a_proj", "kv_a_proj_with_mqa"},
        {"wq_a", "wkv_a_with_mqa"},
        {"in_proj_qkv", "in_proj_z"},
        {"in_proj_b", "in_proj_a"},
    };
    for (size_t set = 0; set < MXK_COUNT(sets); set++)
        for (int i = 0; i < 3 && sets[set][i]; i++)
            if (strcmp(leaf, sets[set][i]) == 0) return (int)set + 1;
    return 0;
}

const char quantised_pattern[] = LAST("weight_packed|weight_scale|weight_scale_inv|qweight|qzeros|"
                                      "absmax|SCB|[^.]*proj_(blocks|scale_inv)");

const char experts_pattern[] = "expert|moe";

const char conv1d_types[] = " gpt2 openai-gpt imagegpt decision_transformer ";
const char transposed_expert_types[] = " llama4 llama4_text qwen3_vl_moe qwen3_vl_moe_text ";
const char alternating_expert_types[] = " gpt_oss ";
const char always_split_types[] = " llama4 llama4_text ";
const char split_loading_types[] =
    " afmoe deepseek_v2 deepseek_v3 deepseek_v32 dots1 ernie4_5_moe exaone_moe flex_olmo glm4_moe "
    "glm4_moe_lite glm4v_moe glm_moe_dsa hunyuan_v1_moe jamba longcat_flash olmoe qwen2_moe "
    "qwen3_5_moe_text qwen3_moe qwen3_next ";
