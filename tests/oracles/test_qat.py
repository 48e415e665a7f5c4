"""prepare_qat_, against torchao and against the converter."""

import copy

import pytest
import torch
import transformers as tf
from torch import nn
from torchao.prototype.qat.mx import MXFakeQuantizeConfig, MXFakeQuantizedLinear

import checkpoints as ck
import families
from mxkit.torch import prepare_qat_

TOKENS = torch.arange(3, 35)[None]


def test_it_is_torchaos_layer_to_the_bit():
    torch.manual_seed(0)
    config = MXFakeQuantizeConfig()
    theirs = MXFakeQuantizedLinear(96, 40, activation_config=config, weight_config=config)
    ours = nn.Sequential(nn.Linear(96, 40, bias=False))
    ours[0].load_state_dict(theirs.state_dict())
    prepare_qat_(ours, "mxfp4", activations="mxfp4", scale_rule="rceil")
    x, upstream = torch.randn(64, 96, requires_grad=True), torch.randn(64, 40)
    results = [
        (y := layer(x), *torch.autograd.grad(y, [x, layer.weight], upstream))
        for layer in (ours[0], theirs)
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


def model_of(family):
    torch.manual_seed(0)
    return tf.AutoModelForCausalLM.from_config(families.CONFIGS[family](), dtype=torch.float32)


@pytest.mark.parametrize(
    ("family", "format", "ignore"),
    [
        ("llama", "mxfp4", []),
        ("llama", "mxfp8", []),
        ("llama", "nvfp4", ["down_proj"]),
        ("mixtral", "mxfp4", []),
        ("gpt_oss", "mxfp4", ["self_attn"]),
    ],
)
def test_a_trained_model_converts_to_the_codes_that_it_computed_with(
    tmp_path, family, format, ignore
):
    plain = model_of(family)
    model = copy.deepcopy(prepare_qat_(copy.deepcopy(plain), format, ignore=ignore))
    assert model.state_dict().keys() == plain.state_dict().keys()
    optimiser, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(5):
        optimiser.zero_grad()
        losses.append(model(TOKENS, labels=TOKENS).loss)
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] - 0.2
    assert all(weight.grad.any() for weight in model.parameters() if weight.ndim > 1)

    model.eval().save_pretrained(tmp_path / "m")
    flags = ["--target=vllm", *(f"--ignore={each}" for each in ignore)]
    ck.run("quantize", tmp_path / "m", tmp_path / "q", "--format", format, *flags)
    ck.run("dequantize", tmp_path / "q", tmp_path / "plain", "--dtype=f32")
    converted = tf.AutoModelForCausalLM.from_pretrained(tmp_path / "plain", dtype=torch.float32)
    with torch.no_grad():
        assert torch.equal(model(TOKENS).logits, converted(TOKENS).logits)


@pytest.mark.parametrize("format", ["mxfp4", "nvfp4"])
def test_it_compiles(format):
    model = prepare_qat_(nn.Sequential(nn.Linear(64, 32), nn.Linear(32, 8)), format)
    x, parameters = torch.randn(5, 64), list(model.parameters())
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    gradients = [
        torch.autograd.grad(run(x).square().sum(), parameters) for run in (model, compiled)
    ]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_what_it_cannot_round_as_the_converter_will_is_refused():
    model = model_of("mixtral")
    with pytest.raises(ValueError, match="ignore='experts' keeps them"):
        prepare_qat_(model, "nvfp4")
    prepare_qat_(model, "nvfp4", ignore="experts")
    with pytest.raises(ValueError, match="nothing to quantise"):
        prepare_qat_(model, "nvfp4", ignore="experts")
