"""Small random models of many families, built and saved by transformers, and real ones."""

from pathlib import Path

import pytest
import torch
import transformers as tf
from huggingface_hub import snapshot_download

TEXT = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "initializer_range": 0.05,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 96}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 8,
}
IMAGE_TOKEN = 300


def llava():
    return tf.LlavaConfig(
        vision_config=tf.CLIPVisionConfig(**VISION),
        text_config=tf.LlamaConfig(**TEXT),
        image_token_index=IMAGE_TOKEN,
    )


def gemma3_vision():
    return tf.Gemma3Config(
        vision_config=VISION, text_config=TEXT, mm_tokens_per_image=4, image_token_index=IMAGE_TOKEN
    )


def qwen3_vl_moe():
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [8, 4, 4]}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2}
    return tf.Qwen3VLMoeConfig(
        text_config=TEXT | EXPERTS | {"rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": 64, "deepstack_visual_indexes": [0]},
    )


def deepseek_v3():
    attention = {"q_lora_rank": 32, "kv_lora_rank": 32, "qk_rope_head_dim": 16, "v_head_dim": 32}
    experts = {"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1}
    sizes = {"num_key_value_heads": 2, "head_dim": 16, "moe_intermediate_size": 32}
    return tf.DeepseekV3Config(
        **TEXT | attention | experts | sizes, qk_nope_head_dim=16, first_k_dense_replace=1
    )


CONFIGS = {
    "llama": lambda: tf.LlamaConfig(**TEXT),
    "llama_tied": lambda: tf.LlamaConfig(**TEXT, tie_word_embeddings=True),
    "llama_ragged": lambda: tf.LlamaConfig(**TEXT | {"intermediate_size": 72}),
    "qwen3": lambda: tf.Qwen3Config(**TEXT),
    "mistral": lambda: tf.MistralConfig(**TEXT),
    "gemma3": lambda: tf.Gemma3TextConfig(**TEXT),
    "phi3": lambda: tf.Phi3Config(**TEXT),
    "gpt_neox": lambda: tf.GPTNeoXConfig(**TEXT),
    "opt": lambda: tf.OPTConfig(**TEXT, ffn_dim=96),
    "llava": llava,
    "gemma3_vision": gemma3_vision,
    "qwen3_moe": lambda: tf.Qwen3MoeConfig(**TEXT, **EXPERTS),
    "qwen2_moe": lambda: tf.Qwen2MoeConfig(**TEXT, **EXPERTS, shared_expert_intermediate_size=32),
    "mixtral": lambda: tf.MixtralConfig(**TEXT, num_local_experts=4),
    "deepseek_v3": deepseek_v3,
    "llama4": lambda: tf.Llama4TextConfig(**TEXT, intermediate_size_mlp=96, num_local_experts=4),
    "qwen3_vl_moe": qwen3_vl_moe,
    "gemma4_moe": lambda: tf.Gemma4TextConfig(
        **TEXT,
        enable_moe_block=True,
        num_experts=4,
        top_k_experts=2,
        moe_intermediate_size=96,
        global_head_dim=32,
        vocab_size_per_layer_input=320,
        hidden_size_per_layer_input=32,
    ),
    "gpt_oss": lambda: tf.GptOssConfig(**TEXT, num_local_experts=4, num_experts_per_tok=2),
    "gpt2": lambda: tf.GPT2Config(vocab_size=320, n_embd=64, n_layer=1, n_head=2),
}


def download(name):
    wanted = ["*.json", "*.safetensors", "*.txt", "*.model"]
    try:
        return Path(snapshot_download(name, allow_patterns=wanted))
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


def auto_class(config):
    has_images = hasattr(config, "vision_config")
    return tf.AutoModelForImageTextToText if has_images else tf.AutoModelForCausalLM


def save(family, folder, **options):
    torch.manual_seed(0)
    config = CONFIGS[family]()
    model = auto_class(config).from_config(config, dtype=torch.bfloat16)
    for name, weight in model.named_parameters():
        if family == "gemma4_moe" and "q_norm" in name:  # which does the scaling of its attention
            weight.data *= TEXT["head_dim"] ** -0.5
    model.save_pretrained(folder, max_shard_size="60KB", **options)


def load(folder):
    """Fails unless every tensor found its place."""
    model, report = auto_class(tf.AutoConfig.from_pretrained(folder)).from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values()), report
    return model.eval()


@torch.no_grad()
def logits(folder):
    model, tokens, images = load(folder), torch.arange(3, 35)[None], {}
    if model.config.model_type in ("llava", "gemma3"):
        tokens[0, 4:8] = IMAGE_TOKEN
        images["pixel_values"] = torch.linspace(-1, 1, 768).reshape(1, 3, 16, 16).bfloat16()
    return model(input_ids=tokens, **images).logits.float()
