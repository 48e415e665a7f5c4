"""Files of format version 1, as its release wrote them, open whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import checkpoints as ck
from checkpoints import BF16, FORMATS, assert_tensors, matrix
from reference import normal

FILES = Path(__file__).with_name("format_1")
LAYER = "model.layers.0."


def rounded(weight, format, peak=None):
    return ck.decoded(ck.quantised("w", weight, format, peak), "w").astype(BF16)


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_with_experts_that_were_fused(tmp_path, format):
    ck.run("dequantize", FILES / format, tmp_path / "plain")
    q, k = matrix(4, 32, 2), matrix(4, 32, 4)
    peak = max(np.abs(q).max(), np.abs(k).max())
    experts = {
        "gate_up_proj": normal((2, 64, 32), BF16, 3),
        "down_proj": normal((2, 32, 32), BF16, 5),
    }
    expected = {
        "model.embed_tokens.weight": matrix(4, 32, 1),
        LAYER + "self_attn.q_proj.weight": rounded(q, format, peak),
        LAYER + "self_attn.k_proj.weight": rounded(k, format, peak),
    }
    for name, stack in experts.items():
        expected[f"{LAYER}mlp.experts.{name}"] = np.stack([rounded(w, format) for w in stack])
    assert_tensors(ck.read_model(tmp_path / "plain"), expected)
    assert "quantization_config" not in ck.read_config(tmp_path / "plain")
    assert ck.report("inspect", FILES / format)["formats"].keys() == {format, "BF16"}
    assert ck.report("compare", tmp_path / "plain", FILES / format)["not_compared"] == {}


@pytest.mark.parametrize("format", FORMATS)
def test_a_single_file(tmp_path, format):
    ck.run("dequantize", FILES / f"{format}.safetensors", tmp_path / "plain")
    expected = {"a.weight": rounded(matrix(4, 32, 6), format), "a.bias": normal((4,), BF16, 7)}
    assert_tensors(ck.read_file(tmp_path / "plain"), expected)


@pytest.mark.parametrize("is_file", [False, True])
def test_a_quantised_weight_beside_other_parameters_of_its_module(tmp_path, is_file):
    """That release quantised such a weight, where later ones keep it."""
    gate = {"a.gate": np.ones(4, BF16)}
    tensors = ck.read_file(FILES / "mxfp4.safetensors")
    model = ck.write_model(tmp_path / "m", tensors | gate, **ck.read_config(FILES / "mxfp4"))
    source, plain = model / "model.safetensors" if is_file else model, tmp_path / "plain"
    ck.run("dequantize", source, plain)
    written = ck.read_file(plain) if is_file else ck.read_model(plain)
    expected = {"a.weight": rounded(matrix(4, 32, 6), "mxfp4"), "a.bias": tensors["a.bias"]}
    assert_tensors(written, expected | gate)

    ck.write_file(model / "model.safetensors", tensors | gate | {"a.rotation": matrix(32, 32)})
    assert "a.rotation" in ck.refusal(source, command="dequantize")


def test_force_replaces_a_folder_of_that_version(tmp_path):
    model = ck.write_model(tmp_path / "m", {"a.weight": matrix()})
    shutil.copytree(FILES / "nvfp4", tmp_path / "mxfp4")
    out = ck.quantize(model, "mxfp4", "--force")
    assert_tensors(ck.read_model(out), ck.quantised("a.weight", matrix(), "mxfp4"))
