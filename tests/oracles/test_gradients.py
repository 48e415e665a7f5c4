"""Gradients, against PyTorch's own autograd through the formulas in float64."""

import paddle
import pytest
import torch
from torch.autograd import forward_ad

import mxkit

each_norm = pytest.mark.parametrize("norm", [mxkit.rms_norm, mxkit.layer_norm])
LIMITS = {torch.float32: 1e-6, torch.float16: 5e-4, torch.bfloat16: 4e-3}
ROW_INPUTS = "weight", "norm_bias", "bias"


def draw(names, shape=(70, 3, 40), begin_axis=-1, dtype=torch.float32):
    torch.manual_seed(0)
    shapes = {name: shape[begin_axis:] if name in ROW_INPUTS else shape for name in names}
    return {name: torch.randn(own).to(dtype).requires_grad_() for name, own in shapes.items()}


def formula(norm, inputs, begin_axis=-1, residual_alpha=1.0, weight_offset=0.0, eps=1e-5, **_):
    own = {name: each.double() for name, each in inputs.items()}
    h = own["x"] + residual_alpha * own.get("residual", 0) + own.get("bias", 0)
    h = h + (h.to(inputs["x"].dtype).double() - h).detach()
    axes = list(range(begin_axis % h.ndim, h.ndim))
    mean = h.mean(axes, keepdim=True) * (norm is mxkit.layer_norm)
    inv_std = ((h - mean).square().mean(axes, keepdim=True) + eps).rsqrt()
    y = (h - mean) * inv_std * (own.get("weight", 1) + weight_offset) + own.get("norm_bias", 0)
    return y, h, mean.squeeze(axes), inv_std.squeeze(axes)


def assert_gradients(norm, inputs, run=None, used=range(4), limit=None, **options):
    dtype = inputs["x"].dtype
    ours = (run or norm)(**inputs, eps=1e-5, **options)
    pairs = [
        (a, b)
        for i, (a, b) in enumerate(zip(ours, formula(norm, inputs, **options), strict=True))
        if a is not None and i in used
    ]
    upstream = [torch.randn(a.shape).to(a.dtype) for a, _ in pairs]
    leaves = list(inputs.values())
    got, expected = (
        torch.autograd.grad(list(outputs), leaves, upstream, materialize_grads=True)
        for outputs in zip(*pairs, strict=True)
    )
    for name, a, b in zip(inputs, got, expected, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert (a.double() - b).norm() <= (limit or LIMITS[dtype]) * b.double().norm(), name


@each_norm
@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("x", {}),
        ("x weight", {"weight_offset": 1.0, "round_before_weight": True}),
        ("x bias", {"residual_alpha": 3.0}),
        ("x weight residual", {"begin_axis": 1}),
        ("x weight norm_bias bias residual", {"residual_alpha": -0.5}),
    ],
)
def test_the_norms(norm, dtype, names, options):
    inputs = draw(names.split(), begin_axis=options.get("begin_axis", -1), dtype=dtype)
    assert_gradients(norm, inputs, **options)


@each_norm
def test_long_rows_and_many(norm):
    assert_gradients(norm, draw(["x", "weight"], (3, 20000)))
    assert_gradients(norm, draw(["x", "weight", "norm_bias"], (50000, 33)), limit=3e-6)


@each_norm
def test_wide_parameters_beside_narrow_values(norm):
    assert_gradients(norm, draw(["weight", "norm_bias"]) | draw(["x"], dtype=torch.bfloat16))


def test_a_large_mean_costs_no_accuracy():
    inputs = draw(["x", "weight"])
    inputs["x"].data += 30000
    assert_gradients(mxkit.layer_norm, inputs)


@each_norm
@pytest.mark.parametrize("used", [(1,), (3,), (0, 1, 2, 3)])
def test_each_result_has_its_gradient(norm, used):
    assert_gradients(norm, draw(["x", "weight", "residual"]), used=used, stats=True)


@each_norm
def test_only_what_requires_grad_gets_one(norm):
    inputs = draw(["x", "weight", "residual"])
    everything = torch.autograd.grad(norm(**inputs).out.sum(), list(inputs.values()))
    for name, expected in zip(inputs, everything, strict=True):
        own = {key: each if key == name else each.detach() for key, each in inputs.items()}
        assert torch.equal(torch.autograd.grad(norm(**own).out.sum(), own[name])[0], expected)


def test_x_and_the_residual_accumulate_apart():
    inputs = draw(["x", "residual"])
    mxkit.rms_norm(**inputs).residual.sum().backward()
    inputs["x"].sum().backward()
    assert [each.grad.unique().tolist() for each in inputs.values()] == [[2], [1]]


@each_norm
def test_no_rows(norm):
    inputs = draw(["x", "weight"], (0, 8))
    norm(**inputs).out.sum().backward()
    assert inputs["weight"].grad.tolist() == [0] * 8


@each_norm
@pytest.mark.filterwarnings("ignore:Input #")  # that it is not float64
def test_gradcheck(norm):
    inputs = draw(["x", "weight", "norm_bias", "bias", "residual"], (3, 8))

    def results(*tensors):
        return norm(**dict(zip(inputs, tensors, strict=True)), residual_alpha=0.5)[:2]

    assert torch.autograd.gradcheck(results, list(inputs.values()), eps=1e-2, atol=1e-3, rtol=1e-2)


@each_norm
def test_compiled(norm):
    def run(**arguments):
        return tuple(norm(**arguments))

    backend = "inductor" if norm is mxkit.rms_norm else "aot_eager"
    compiled = torch.compile(run, fullgraph=True, dynamic=True, backend=backend)
    for rows in 5, 9:
        assert_gradients(norm, draw(["x", "weight", "bias", "residual"], (rows, 40)), compiled)


@pytest.mark.parametrize("strict", [False, True])
def test_exported(strict):
    class Norm(torch.nn.Module):
        def forward(self, x, weight, eps=None):
            return (mxkit.layer_norm(x, weight).out,)

    inputs = draw(["x", "weight"])
    program = torch.export.export(Norm(), tuple(inputs.values()), strict=strict).module()
    assert_gradients(
        mxkit.layer_norm, inputs, lambda x, weight, eps: (*program(x, weight), None, None, None)
    )


@pytest.mark.parametrize("compiled", [False, True])
def test_fake_quantisation_is_straight_through(compiled):
    def run(x):
        return mxkit.mx_fake_quantize(x, "nvfp4", global_scale=1e-4)  # under which most saturate

    (x,), upstream = draw(["x"]).values(), torch.randn(70, 3, 40)
    y = (torch.compile(run, fullgraph=True, backend="aot_eager") if compiled else run)(x)
    assert torch.equal(y, run(x.detach()))
    assert torch.equal(torch.autograd.grad(y, x, upstream)[0], upstream)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("compiled", [False, True])
def test_the_gradient_is_turned_back(compiled, axis):
    def run(x, seed):
        return mxkit.mx_fake_quantize(
            x, "mxfp4", axis=axis, hadamard=True, rounding="stochastic", seed=seed
        )

    matrix = torch.tensor(
        [[(-1) ** ((0xD7E8 >> i) + (i & j).bit_count()) / 4 for j in range(16)] for i in range(16)]
    )
    (x,), upstream = draw(["x"], (32, 3, 48)).values(), torch.randn(32, 3, 48)
    turned = (x.movedim(axis, -1).unflatten(-1, (-1, 16)) @ matrix).flatten(-2).movedim(-1, axis)
    expected = torch.autograd.grad(turned, x, upstream)[0]
    function = torch.compile(run, fullgraph=True, backend="aot_eager") if compiled else run
    for seed in 1, 2, 3, 2**64 - 1:
        y = function(x, seed)
        assert torch.equal(y, run(x.detach(), seed))
        torch.testing.assert_close(torch.autograd.grad(y, x, upstream)[0], expected)


@each_norm
@pytest.mark.parametrize("compiled", [False, True])
def test_a_norms_fake_result_is_straight_through(norm, compiled):
    def run(**arguments):
        return tuple(norm(**arguments, quant=mxkit.Mx("mxfp4", fake=True)))

    inputs = draw(["x", "weight", "residual"])
    function = torch.compile(run, fullgraph=True, backend="aot_eager") if compiled else run
    assert torch.equal(function(**inputs)[0], mxkit.mx_fake_quantize(norm(**inputs).out, "mxfp4"))
    assert_gradients(norm, inputs, function)


def paddles_layer_norm(x, weight, norm_bias, bias, residual):
    return mxkit.compat.paddle.fused_layer_norm(x, weight, norm_bias, 1e-5, -0.5, 2, bias, residual)


def paddles_rms_norm(x, weight, norm_bias, bias, residual):
    return mxkit.compat.paddle.fused_rms_norm(x, weight, norm_bias, 1e-5, 2, bias, residual)


ALL_INPUTS = ["x", "weight", "norm_bias", "bias", "residual"]
PADDLE_CALLS = {
    "layer": paddles_layer_norm,
    "rms": paddles_rms_norm,
    "sum": lambda x, w, b, bias, residual: (
        paddles_layer_norm(x, None, None, bias, residual)[0] * w + b,
    ),
}
EVERY_CALL = PADDLE_CALLS | {
    "native_rms": lambda x, w, b, bias, r: mxkit.rms_norm(
        x, w, b, bias=bias, residual=r, stats=True
    ),
    "native_layer": lambda x, w, b, bias, r: mxkit.layer_norm(x * r, w, b, bias=bias, stats=True),
    "fake_norm": lambda x, w, b, bias, r: mxkit.layer_norm(
        x, w, b, bias=bias, residual=r, quant=mxkit.Mx("e4m3", fake=True)
    ),
    "fake": lambda x, w, b, bias, r: (
        mxkit.mx_fake_quantize(x, "e2m1", hadamard=True) * w * b * bias * r,
    ),
}


@pytest.mark.parametrize("call", PADDLE_CALLS.values(), ids=list(PADDLE_CALLS))
@pytest.mark.filterwarnings("ignore:Input #")
def test_gradcheck_of_paddles_norms(call):
    def results(*tensors):
        return tuple(each for each in call(*tensors) if each is not None)

    inputs = list(draw(ALL_INPUTS, (2, 3, 8)).values())
    assert torch.autograd.gradcheck(results, inputs, eps=1e-2, atol=2e-3, rtol=1e-2)


@pytest.mark.parametrize("call", EVERY_CALL.values(), ids=list(EVERY_CALL))
def test_paddles_tensors_get_what_pytorchs_do(call):
    inputs = list(draw(ALL_INPUTS, (2, 3, 32)).values())
    theirs = [paddle.to_tensor(each.detach().numpy(), stop_gradient=False) for each in inputs]
    for tensors in inputs, theirs:
        sum((each * each).sum() for each in call(*tensors) if each is not None).backward()
    for a, b in zip(inputs, theirs, strict=True):
        torch.testing.assert_close(torch.from_numpy(b.grad.numpy()), a.grad, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: mxkit.rms_norm(x, quant=mxkit.Mx("e4m3")),
        lambda x: mxkit.layer_norm(x, quant=mxkit.Static("int8", 0.1)),
        lambda x: mxkit.rms_norm(x, out=torch.empty(x.shape)),
        lambda x: mxkit.rms_norm(x, out=x),
        lambda x: mxkit.rms_norm(x, residual=x, residual_out=torch.empty(x.shape)),
        lambda x: mxkit.rms_norm(x.detach().numpy(), x[0, 0]),
        lambda x: mxkit.rms_norm(x, eps=x[0, 0, 0]),
        lambda x: mxkit.mx_fake_quantize(x, "mxfp4", out=torch.empty(x.shape)),
        lambda x: mxkit.mx_fake_quantize(x, "nvfp4", global_scale=x.abs().max()),
        lambda x: torch.autograd.grad(mxkit.rms_norm(x).out.sum(), x, create_graph=True),
    ],
)
def test_what_has_no_derivative_raises(call):
    with pytest.raises(ValueError, match="requires grad"):
        call(draw(["x"])["x"])


def test_and_so_does_forward_mode_beside_backward():
    x = draw(["x"])["x"]
    with forward_ad.dual_level(), pytest.raises(ValueError, match="forward-mode tangent"):
        mxkit.rms_norm(forward_ad.make_dual(x, torch.ones_like(x)))


def test_a_saved_sum_that_is_overwritten_is_noticed():
    inputs = draw(["x", "residual"])
    y, h, _, _ = mxkit.rms_norm(**inputs)
    h.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
