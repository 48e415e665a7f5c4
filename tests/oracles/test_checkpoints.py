"""Converted models in transformers, which decodes them with compressed-tensors."""

import pytest
import torch

import checkpoints as ck
import families
from checkpoints import FORMATS

DENSE = [
    *("llama", "llama_tied", "llama_ragged", "qwen3", "mistral", "gemma3", "phi3", "gpt_neox"),
    *("opt", "llava", "gemma3_vision"),
]
FUSED = {"save_original_format": False}


def convert(tmp_path, format, *options):
    return ck.report("quantize", tmp_path / "m", tmp_path / format, "--format", format, *options)


def dequantised(tmp_path, format):
    ck.run("dequantize", tmp_path / format, tmp_path / "plain", "--force")
    assert "quantization_config" not in ck.read_config(tmp_path / "plain")
    return tmp_path / "plain"


def assert_runs_alike(tmp_path, format, *options):
    assert convert(tmp_path, format, *options)["warnings"] == []
    loaded = families.logits(tmp_path / format)
    assert torch.equal(loaded, families.logits(dequantised(tmp_path, format)))
    original = families.logits(tmp_path / "m")
    assert 0 < (loaded - original).norm() / original.norm() < 0.5  # unrelated ones are 1.4 apart


@pytest.mark.parametrize("family", [*DENSE, "llama4"])
def test_it_loads_and_gives_the_logits_of_the_dequantised_model(tmp_path, family):
    families.save(family, tmp_path / "m")
    for format in FORMATS:
        assert_runs_alike(tmp_path, format)


@pytest.mark.parametrize("format", FORMATS)
def test_so_does_one_with_searched_scales(tmp_path, format):
    families.save("llama", tmp_path / "m")
    assert_runs_alike(tmp_path, format, "--scale-rule=mse")


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in ("qwen3_moe", "qwen2_moe", "deepseek_v3", "mixtral")),
        *((family, FUSED) for family in ("qwen3_moe", "qwen2_moe", "deepseek_v3")),
    ],
)
def test_so_do_experts(tmp_path, family, options):
    families.save(family, tmp_path / "m", **options)
    for format in FORMATS:
        assert_runs_alike(tmp_path, format)


@pytest.mark.parametrize("family", ["qwen3_vl_moe", "gemma4_moe", "gpt_oss", "mixtral", "llama4"])
def test_and_fused_experts_that_are_kept(tmp_path, family):
    families.save(family, tmp_path / "m", **FUSED)
    for format in FORMATS:
        assert_runs_alike(tmp_path, format, "--ignore=experts")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("ignored", ["experts", r"layers\.0\.mlp\.experts"])
def test_and_separate_ones_that_are_kept(tmp_path, format, ignored):
    families.save("qwen3_moe", tmp_path / "m")
    assert_runs_alike(tmp_path, format, "--ignore", ignored)


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("gpt2", "Conv1D"),
        ("gpt_oss", "gpt-oss"),
        *((family, "--ignore experts") for family in ("mixtral", "qwen3_vl_moe", "gemma4_moe")),
    ],
)
def test_what_could_not_be_loaded_is_refused(tmp_path, family, words):
    families.save(family, tmp_path / "m", **FUSED)
    assert words in ck.refusal(tmp_path / "m")
