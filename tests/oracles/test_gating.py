"""SwiGLU, two axes and groups in PyTorch and Paddle: gradients, graphs and models."""

import copy
import io

import paddle
import pytest
import torch
from torch import nn
from torch.nn import functional

import mxkit
import mxkit.torch

GPT_OSS = {"interleaved": True, "alpha": 1.702, "limit": 7.0, "bias": 1.0}


def gpt_oss(x):
    gate, up = x[..., ::2].clamp(max=7), x[..., 1::2].clamp(-7, 7)
    return gate * torch.sigmoid(1.702 * gate) * (up + 1)


def halves(activation):
    return lambda x: activation(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1]


FORMULAS = [
    ({}, halves(functional.silu)),
    ({"activation": "gelu"}, halves(functional.gelu)),
    ({"activation": "gelu_tanh"}, halves(nn.GELU("tanh"))),
    (GPT_OSS, gpt_oss),
]


def leaf(*shape):
    torch.manual_seed(0)
    return (5 * torch.randn(shape)).requires_grad_()


def assert_same_gradient(ours, theirs, x):
    got, expected = ours(x), theirs(x.double()).float()
    upstream = torch.randn_like(got)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, upstream)[0] for y in (got, expected)))


@pytest.mark.parametrize(("options", "formula"), FORMULAS)
def test_gradients(options, formula):
    x = leaf(9, 70)
    with torch.no_grad():
        x[0, :4] = torch.tensor([7, 7, 1, -7])  # exactly at the limit
    assert_same_gradient(lambda x: mxkit.swiglu(x, **options), formula, x)


def in_two(x):
    return mxkit.swiglu(x[..., :32], up=x[..., 32:])


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_two_operands_eagerly_and_compiled(backend):
    ours = (
        torch.compile(in_two, fullgraph=True, dynamic=True, backend=backend) if backend else in_two
    )
    for rows in 3, 5:
        assert_same_gradient(ours, halves(functional.silu), leaf(rows, 64))


def test_fake_quantisation_passes_the_gradient_and_codes_refuse_it():
    x = leaf(4, 64)
    plain, fake = (mxkit.swiglu(x, quant=q) for q in (None, mxkit.Mx("mxfp4", fake=True)))
    assert torch.equal(fake, mxkit.mx_fake_quantize(plain, "mxfp4"))
    assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (plain, fake)))
    with pytest.raises(ValueError, match="requires grad"):
        mxkit.swiglu(x, quant=mxkit.Mx("mxfp4"))


def test_paddle():
    x = leaf(4, 64)
    theirs = paddle.to_tensor(x.detach().numpy(), stop_gradient=False)
    mxkit.swiglu(theirs, **GPT_OSS).sum().backward()
    gpt_oss(x).sum().backward()
    torch.testing.assert_close(torch.from_numpy(theirs.grad.numpy()), x.grad)


def test_a_graph_gives_the_same_bytes():
    def quantise(x, ends):
        results = [
            mxkit.swiglu(x, quant=mxkit.Mx("nvfp4", axis=-2, global_scale=0.5)),
            *mxkit.mx_quantize_dual(x, "nvfp4", ends=ends),
            *mxkit.mx_quantize_dual(x, "mxfp8", block_size=(32, 32), scale_layout="swizzled"),
            mxkit.mx_quantize_groups(x, ends, "mxfp4", scale_layout="paired"),
        ]
        return [part for q in results for part in (q.data, q.scales)]

    x, ends = leaf(70, 64).detach(), torch.tensor([3, 70])
    compiled = torch.compile(quantise, fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, compiled(x, ends), quantise(x, ends)))


class Layer(nn.Module):
    def __init__(self, gate):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = (nn.Linear(32, 32) for _ in range(3))
        self.act_fn, self.gate = nn.SiLU(), gate

    def forward(self, x):
        return self.down_proj(self.gate(self, self.gate_proj(x), self.up_proj(x)))


def usual(layer, gate, up):
    return layer.act_fn(gate) * up


def calls_of_swiglu(layer, x, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "mxkit.torch._gating.swiglu", lambda *a, **k: calls.append(k) or mxkit.swiglu(*a, **k)
    )
    with torch.no_grad():
        torch.testing.assert_close(layer.eval()(x), Layer.forward(layer, x))
    return len(calls)


@pytest.mark.parametrize(
    ("gate", "is_known"),
    [
        (usual, True),
        (lambda _, gate, up: functional.gelu(gate) * up, True),
        (lambda _, gate, up: functional.gelu(gate, approximate="tanh") * up, True),
        (lambda _, gate, up: functional.silu(up) * gate, False),
        (lambda _, gate, up: functional.relu(gate) * up, False),
        (lambda _, gate, up: functional.silu(gate) * up * 1.001, False),
        (lambda _, gate, up: functional.silu(gate).clamp(max=500) * up, False),
        (lambda m, gate, up: functional.dropout(usual(m, gate, up), 0.1, m.training), False),
    ],
)
def test_only_a_known_formula_is_swapped(gate, is_known, monkeypatch):
    layer = mxkit.torch.quantize_(Layer(gate), "mxfp8")
    assert calls_of_swiglu(layer, torch.randn(3, 32), monkeypatch) == is_known


def test_a_swapped_layer_is_still_its_own(monkeypatch):
    layer, x, file = mxkit.torch.quantize_(Layer(usual), "mxfp8"), torch.randn(3, 32), io.BytesIO()
    assert isinstance(layer, Layer)
    torch.save(layer, file)
    for other in copy.deepcopy(layer), torch.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert calls_of_swiglu(other, x, monkeypatch) == 1
    hook = layer.act_fn.register_forward_hook(lambda module, inputs, output: 2 * output)
    assert calls_of_swiglu(layer, x, monkeypatch) == 0
    hook.remove()
    layer.act_fn = nn.Tanh()
    assert calls_of_swiglu(layer, x, monkeypatch) == 0
