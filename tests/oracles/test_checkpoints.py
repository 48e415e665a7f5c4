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
def test_so_do_experts_in_mxfp4(tmp_path, family, options):
    families.save(family, tmp_path / "m", **options)
    assert_runs_alike(tmp_path, "mxfp4")


@pytest.mark.parametrize("family", ["qwen3_vl_moe", "gemma4_moe", "gpt_oss", "mixtral", "llama4"])
def test_and_fused_experts_that_are_kept(tmp_path, family):
    families.save(family, tmp_path / "m", **FUSED)
    assert_runs_alike(tmp_path, "mxfp4", "--ignore=experts")


@pytest.mark.parametrize(
    ("family", "saved", "format", "options", "words"),
    [
        ("qwen3_moe", {}, "mxfp8", [], "cannot load mxfp8 experts"),
        ("qwen3_moe", {}, "nvfp4", [], "decodes nvfp4 experts wrongly"),
        ("qwen3_moe", {}, "mxfp4", ["--ignore=experts"], "experts that are kept"),
        ("mixtral", FUSED, "mxfp4", [], "once they are split"),
        ("qwen3_vl_moe", FUSED, "mxfp4", [], "once they are split"),
        ("gemma4_moe", FUSED, "mxfp4", [], "once they are split"),
    ],
)
def test_each_fault_of_the_loader_has_a_warning(tmp_path, family, saved, format, options, words):
    """When transformers mends one, this fails, and the warning should go."""
    families.save(family, tmp_path / "m", **saved)
    [warning] = convert(tmp_path, format, *options)["warnings"]
    assert words in warning
    right = families.logits(dequantised(tmp_path, format))
    with pytest.raises((AssertionError, RuntimeError)):
        assert torch.equal(families.logits(tmp_path / format), right)


@pytest.mark.parametrize("format", ["mxfp8", "nvfp4"])
def test_the_experts_that_it_cannot_load_have_the_right_bytes(tmp_path, format):
    families.save("qwen3_moe", tmp_path / "m")
    convert(tmp_path, format)
    before, after = ck.read_model(tmp_path / "m"), ck.read_model(tmp_path / format)
    expected = {}
    for name in filter(lambda name: ".experts." in name, before):
        fused = {name.replace("gate_", "up_"), name.replace("up_", "gate_")}
        peak = max(abs(before[partner]).max() for partner in fused)
        expected |= ck.quantised(name, before[name], format, peak)
    assert len(expected) >= 2 * 4 * 3 * 2
    ck.assert_tensors({k: v for k, v in after.items() if ".experts." in k}, expected)


@pytest.mark.parametrize(("family", "words"), [("gpt2", "Conv1D"), ("gpt_oss", "gpt-oss")])
def test_what_could_not_be_loaded_is_refused(tmp_path, family, words):
    families.save(family, tmp_path / "m")
    assert words in ck.run("quantize", tmp_path / "m", tmp_path / "q", "--format=mxfp4", status=1)
