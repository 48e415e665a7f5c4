"""What the command makes of a model folder, as people have them."""

import json
import math
import re

import numpy as np
import pytest

import checkpoints as ck
from checkpoints import BF16, E4M3, FORMATS, INDEX, assert_tensors, matrix, quantised, quantize
from reference import FLOATS, assert_same, normal

DOWN = "model.layers.0.mlp.down_proj.weight"
BLOCK_FP8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_shards_keep_their_names_and_the_index_is_rebuilt(tmp_path, format, dtype):
    weight = normal((3000, 96), dtype)  # several pieces
    weight[5] = 0
    others = {
        "odd": np.arange(3, dtype=np.uint8),
        "step": np.array(7),
        "nothing": np.zeros((0, 4), np.float32),
        "model.embed_tokens.weight": matrix(),
    }
    out = quantize(ck.write_model(tmp_path / "模型 é", others, {"层 1.weight": weight}), format)

    shards = [others, quantised("层 1.weight", weight, format)]
    for number, tensors in enumerate(shards, 1):
        assert_tensors(ck.read_file(out / ck.shard_name(number, 2)), tensors)
    assert json.loads((out / INDEX).read_text()) == {
        "metadata": {"total_size": sum(t.nbytes for shard in shards for t in shard.values())},
        "weight_map": {k: ck.shard_name(i, 2) for i, shard in enumerate(shards, 1) for k in shard},
    }

    ck.run("dequantize", out, tmp_path / "plain", "--dtype", "f32")
    restored = {"层 1.weight": ck.decoded(shards[1], "层 1.weight")}
    assert_tensors(ck.read_model(tmp_path / "plain"), others | restored)
    assert ck.read_config(tmp_path / "plain") == {"model_type": "unheard_of"}


def test_the_config_keeps_all_it_had(tmp_path):
    model = ck.write_model(tmp_path / "m", {DOWN: matrix()})
    text = '{\n"limit": [0.0, Infinity],\n"eps": 1e-05,\n"z": "é/\\ud83d\\ude00",\n"a": null\n}\n'
    (model / "config.json").write_bytes(text.replace("\n", "\r\n").encode())
    config = ck.read_config(quantize(model))
    assert config.pop("quantization_config")["format"] == "mxfp4-pack-quantized"
    assert list(config.items()) == [
        ("limit", [0, math.inf]),
        ("eps", 1e-5),
        ("z", "é/😀"),
        ("a", None),
    ]


def test_side_files_are_copied_but_other_weights_are_not(tmp_path):
    model = ck.write_model(tmp_path / "m", {DOWN: matrix()})
    wanted = ["tokenizer.json", ".gitattributes", "templates/tool use.jinja", "training_args.bin"]
    unwanted = ["pytorch_model.bin", "onnx/model.onnx", "original/params.json", ".git/HEAD"]
    for name in wanted + unwanted:
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_bytes(name.encode() + b"\r\n" * 40000)
    assert "left out  pytorch_model.bin" in ck.run(
        "quantize", model, tmp_path / "q", "--format=mxfp4"
    )
    before, after = ck.contents(model), ck.contents(tmp_path / "q")
    assert after.keys() == {*wanted, "config.json", "model.safetensors"}
    assert all(after[name] == before[name] for name in wanted)


def test_a_snapshot_in_the_hub_cache(tmp_path):
    model = ck.write_model(tmp_path / "m", *ck.layers(2))
    (model / "tokenizer.json").write_text("{}")
    blobs, snapshot = tmp_path / "cache/blobs", tmp_path / "cache/snapshots/abc"
    blobs.mkdir(parents=True), snapshot.mkdir(parents=True)
    for number, (name, content) in enumerate(ck.contents(model).items()):
        (blobs / str(number)).write_bytes(content)
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    before = ck.contents(blobs)
    out = quantize(snapshot)
    assert ck.contents(out) == ck.contents(quantize(model))
    assert not any(path.is_symlink() for path in out.iterdir())
    assert "holds" in ck.run("quantize", snapshot, blobs, "--format=mxfp4", "--force", status=1)
    assert ck.contents(blobs) == before


def test_fused_layers_share_a_global_scale_across_shards(tmp_path):
    peaks = {"0.gate_proj": 1, "0.up_proj": 2, "0.down_proj": 4, "1.gate_proj": 8, "1.w2": 0}
    shards = [{f"{name}.weight": np.full((2, 16), peak, BF16)} for name, peak in peaks.items()]
    written = ck.read_model(quantize(ck.write_model(tmp_path / "m", *shards), "nvfp4"))
    scales = [written[f"{name}.weight_global_scale"].item() for name in peaks]
    assert scales == [1344, 1344, 672, 336, 1]
    assert (ck.decoded(written, "0.gate_proj.weight") == 1).all()


def test_the_global_scale_divides(tmp_path):
    model = ck.write_model(
        tmp_path / "m",
        {"a.weight_packed": np.full((1, 8), 0x77, np.uint8)},
        {"a.weight_scale": np.full((1, 1), 448, E4M3)},
        {"a.weight_global_scale": np.float32([2688]), "a.input_global_scale": np.float32([3])},
    )
    ck.run("dequantize", model, tmp_path / "plain")
    assert_tensors(ck.read_model(tmp_path / "plain"), {"a.weight": np.ones((1, 16), BF16)})


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("scale_name", "scale_dtype"),
    [("weight_scale_inv", "F32"), ("weight_scale_inv", "BF16"), ("scale", "F8_E8M0")],
)
def test_a_block_fp8_source(tmp_path, format, scale_name, scale_dtype):
    codes = (normal((1000, 160)) * 50).astype(E4M3)  # partial tiles on both edges
    scales = np.exp(normal((8, 2), seed=1)).astype(ck.DTYPES[scale_dtype])
    tiles = scales.astype(np.float32).repeat(128, 0).repeat(128, 1)[:1000, :160]
    model = ck.write_model(
        tmp_path / "m",
        {"a.weight": codes, "kept.weight": np.full((2, 32), 2, E4M3)},
        {f"a.{scale_name}": scales, f"kept.{scale_name}": np.full((1, 1), 0.25, scales.dtype)},
        text_config={"quantization_config": BLOCK_FP8},
    )
    out = quantize(model, format, "--ignore", "kept")
    expected = quantised("a.weight", codes.astype(np.float32) * tiles, format)
    assert_tensors(ck.read_model(out), expected | {"kept.weight": np.full((2, 32), 0.5, BF16)})
    assert ck.read_config(out)["text_config"] == {}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("model_type", "transposed"), [("qwen3_moe", False), ("llama4", True)])
def test_fused_experts_are_split_and_fused_again(tmp_path, format, model_type, transposed):
    def stored(tensor):
        return tensor.transpose(0, 2, 1).copy() if transposed else tensor

    inner, stem = 1056, "model.layers.0.mlp.experts."
    gate_up, down = normal((2, 2 * inner, 544), BF16), normal((2, 544, inner), BF16, seed=1)
    shards = {stem + "gate_up_proj": stored(gate_up)}, {stem + "down_proj": stored(down)}
    out = quantize(ck.write_model(tmp_path / "m", *shards, model_type=model_type), format)

    expected = {}
    for e in range(2):
        peak = np.abs(gate_up[e]).max()
        expected |= quantised(f"{stem}{e}.gate_proj.weight", gate_up[e, :inner], format, peak)
        expected |= quantised(f"{stem}{e}.up_proj.weight", gate_up[e, inner:], format, peak)
        expected |= quantised(f"{stem}{e}.down_proj.weight", down[e], format)
    assert_tensors(ck.read_model(out), expected)

    ck.run("dequantize", out, tmp_path / "plain")
    plain = ck.read_model(tmp_path / "plain")
    for name, parts in [("gate_up_proj", ["gate", "up"]), ("down_proj", ["down"])]:
        experts = [
            np.vstack([ck.decoded(expected, f"{stem}{e}.{part}_proj.weight") for part in parts])
            for e in range(2)
        ]
        assert_same(plain.pop(stem + name), stored(np.stack(experts)).astype(BF16))
    assert not plain


def is_ignored(ignore, module):
    """As compressed-tensors matches."""
    return any(re.match(e[3:], module) if e.startswith("re:") else e == module for e in ignore)


def assert_selects(tmp_path, kept, converted, *options, **config):
    """Both map a module to its weight's shape. Returns `ignore`."""
    tensors = {f"{name}.weight": matrix(*shape) for name, shape in (kept | converted).items()}
    out = quantize(ck.write_model(tmp_path / "m", tensors, **config), "mxfp4", *options)
    written, ignore = ck.read_model(out), ck.read_config(out)["quantization_config"]["ignore"]
    for name in kept:
        assert_same(written[f"{name}.weight"], tensors[f"{name}.weight"])
        assert is_ignored(ignore, name), name
    for name in converted:
        assert f"{name}.weight_packed" in written
        assert not is_ignored(ignore, name), name
    return ignore


def test_what_is_kept_is_ignored_and_nothing_else_is(tmp_path):
    kept = {
        "model.embed_tokens": (8, 64),
        "model.layers.0.mlp.gate": (8, 64),
        "model.layers.0.mlp.shared_expert_gate": (1, 64),
        "model.layers.0.mlp.down_proj": (8, 72),
        "model.layers.1.self_attn.k_proj": (8, 64),  # by --ignore
        "model.layers.1.self_attn.q_proj": (8, 64),  # with it
        "vision_tower.layers.0.mlp.fc2": (8, 4304),
        "vision_tower.layers.0.self_attn.q_proj": (8, 64),
        "multi_modal_projector.linear_1": (8, 64),
    }
    linear = ["0.mlp.gate_proj", "0.self_attn.q_proj", "1.mlp.down_proj", "10.mlp.down_proj"]
    converted = {f"model.layers.{name}": (8, 64) for name in linear}
    ignore = assert_selects(tmp_path, kept, converted, "--ignore", r"\.1\..*k_proj")
    assert "lm_head" in ignore  # which is tied, and in no file
    assert is_ignored(ignore, "model.vision_tower.vision_model.layers.0.mlp.fc2")


def test_a_family_with_names_of_its_own_goes_by_shapes(tmp_path):
    kept = {"net.table": (100, 64), "net.readout": (100, 64), "net.0.chooser": (6, 64)}
    converted = {"net.0.mixer": (100, 64), "net.0.thin_proj": (6, 64)}
    assert_selects(tmp_path, kept, converted, vocab_size=100, num_experts=6)


def test_names_cannot_put_patterns_into_ignore(tmp_path):
    kept = dict.fromkeys(["re:.*", "Linear", "a|.*", "(", "x\\", "l.[0-9]", "é+", "a\nb"], (2, 8))
    ignore = assert_selects(tmp_path, kept, {"a": (8, 64), "l.0": (8, 64), "éé": (8, 64)})
    assert "Linear" not in ignore
