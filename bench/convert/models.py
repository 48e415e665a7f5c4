"""The models that are converted: a pretrained one, and generated ones of any size."""

import json
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file

PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHARDS = 4


def pretrained() -> Path:
    return Path(snapshot_download(PRETRAINED, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def generate(folder: Path, scale: int) -> Path:
    """Four of Llama's layers, a shard each, in 0.54 GB. `scale` multiplies every tensor's rows."""
    shapes = {f"self_attn.{name}": (2048, 2048) for name in "qkvo"}
    shapes |= {"mlp.gate": (8192, 2048), "mlp.up": (8192, 2048), "mlp.down": (2048, 8192)}
    folder.mkdir()
    torch.manual_seed(0)
    weight_map = {}
    for layer in range(SHARDS):
        tensors = {}
        for name, shape in shapes.items():
            values = (0.02 * torch.randn(shape)).bfloat16()
            tensors[f"model.layers.{layer}.{name}_proj.weight"] = values.repeat(scale, 1)
        shard = f"model-{layer + 1:05}-of-{SHARDS:05}.safetensors"
        save_file(tensors, folder / shard, {"format": "pt"})
        weight_map |= dict.fromkeys(tensors, shard)
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
    return folder
