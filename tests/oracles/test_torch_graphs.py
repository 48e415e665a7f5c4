"""The custom ops under opcheck, and mxkit's functions under torch.compile and torch.export."""

import dataclasses
import subprocess
import sys

import pytest
import torch

import mxkit
import mxkit.torch_ops
from mxkit import Mx, MxTensor, Static

ops = torch.ops.mxkit


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def trained(*tensors):
    return tuple(each.float().requires_grad_() for each in tensors)


STATISTIC = randn(3, 5, dtype=torch.float32)
X, ROW, SCALE = randn(3, 5, 80), randn(80), torch.tensor(0.01)
INDICES = torch.arange(24).reshape(3, 4, 2) % 5
CODES = mxkit.mx_quantize(X, "nvfp4", axis=1, scale_layout="paired")

W, STACK = mxkit.mx_quantize(X[0], "nvfp4"), mxkit.pack(mxkit.mx_quantize(X, "mxfp8"))
W_FIELDS = {"w_format": "nvfp4", "w_scales": W.scales, "w_global_scale": W.global_scale}

OP_CASES = [
    (ops.mx_matmul, (X, W.data, "fast"), W_FIELDS | {"bias": ROW[:5], "dtype": torch.float16}),
    (ops.mx_matmul, (W.data, W.data), W_FIELDS | {f"x{key[1:]}": v for key, v in W_FIELDS.items()}),
    (
        ops.mx_matmul,
        (X[0, :2], STACK.data),
        {"rows": 5, "columns": 80, "w_format": "e4m3", "experts": INDICES[0, 0]},
    ),
    (ops.mx_quantize, (X, "e4m3"), {}),
    (ops.mx_quantize, (X.transpose(0, 2)[..., :2], "e2m1", 0, 64, "paired"), {}),
    (ops.mx_quantize, (X, "nvfp4"), {"scale_layout": "swizzled"}),
    (ops.mx_quantize, (X, "nvfp4", 1), {"global_scale": SCALE}),
    (ops.mx_quantize, (X[:0], "e3m2"), {}),
    (
        ops.mx_dequantize,
        (CODES.data, CODES.scales, "nvfp4", torch.float16, 1, 16, "paired", SCALE),
        {},
    ),
    (ops.mx_fake_quantize, (X.transpose(0, 1), "mxfp4"), {"axis": 1}),
    (ops.mx_fake_quantize, (X, "nvfp4"), {"scale_rule": "mse", "global_scale": SCALE}),
    (ops.mx_gptq, (X[0],), {"factor": torch.eye(X.shape[-1]), "format": "nvfp4"}),
    (ops.mx_quantize, (X, "nvfp4_divisor"), {}),
    (ops.mx_quantize, (X, "MXFP4"), {}),
    (ops.mx_quantize, (X, "NVFP4"), {}),
    (ops.rms_norm, (X,), {"format": "mxfp4"}),
    (ops.dynamic_mx_quant, (X,), {}),
    (ops.dynamic_mx_quant, (X, 1, "rint", 36, 64, 1), {"max_low_bound": 0.5}),
    (ops.rms_norm, (X,), {}),
    (ops.rms_norm, (X, ROW, None, ROW, X.flip(0)), {"format": "e2m1", "stats": True}),
    (ops.rms_norm, (X, ROW), {"format": "nvfp4", "global_scale": SCALE}),
    (ops.layer_norm, (X.transpose(0, 1),), {"begin_axis": 1, "stats": True}),
    (ops.layer_norm, (X, ROW, ROW), {"format": "int8", "scale": 0.1}),
    (ops.layer_norm, (X, ROW, ROW), {"format": "e4m3", "scale": 0.1}),
    (ops.put_along_axis, (X[..., :2], INDICES, randn(2), 1, "mean", False), {}),
    (ops.put_along_axis_, (X.clone(), INDICES, randn(3, 4, 9), 1), {"broadcast": False}),
    (ops.take_along_axis, (X, INDICES[:1, :, :1], 1), {}),
    (ops.take_along_axis, (X, INDICES, -1, False), {}),
    (ops.rms_norm_grad, (X, X.flip(0), STATISTIC), {"wanted": [False] * 4}),
    (ops.layer_norm_grad, (X, X, STATISTIC, STATISTIC), {"weight": ROW, "wanted": [True] * 4}),
    (ops.rms_norm, (*trained(X, ROW), None, *trained(ROW, X)), {"stats": True}),
    (ops.layer_norm, trained(X, ROW, ROW, ROW), {}),
    (ops.mx_fake_quantize, (*trained(X), "mxfp4"), {}),
    (ops.broadcast_copy, (ROW, [2, 3, 80]), {}),
    (ops.broadcast_copy, (*trained(ROW), [2, 3, 80]), {}),
    (ops.broadcast_grad, (ROW, X), {}),
    (ops.mx_fake_quantize, (*trained(X), "mxfp4"), {"hadamard": True}),
    (ops.mx_quantize, (X, "nvfp4"), {"rounding": "stochastic", "seed": -3, "square_tiles": True}),
    (ops.rms_norm, trained(X, ROW), {"format": "mxfp4", "fake_quantize": True}),
    (ops.put_along_axis, (*trained(X[..., :2]), INDICES, *trained(randn(2)), 1, "amin"), {}),
    (ops.take_along_axis, (*trained(X), INDICES, -1, False), {}),
    (ops.along_axis, (*trained(X), INDICES, "torch.scatter_add", 1, *trained(X)), {}),
    (ops.along_axis, (*trained(X), INDICES, "onnx.GatherElements", 1), {}),
    (ops.along_axis_grad, (X, X, INDICES, "torch.scatter", 1, X), {"wanted": [False, True]}),
    (ops.swiglu, trained(X), {"interleaved": True, "alpha": 1.702, "limit": 7.0, "bias": 1.0}),
    (ops.swiglu, trained(X), {"up": X.flip(0).float().requires_grad_()}),
    (ops.swiglu, (randn(70, 8),), {"format": "mxfp4", "axis": 0, "split_axis": 0}),
    (ops.swiglu, (X,), {"format": "int8", "scale": 0.5}),
    (ops.swiglu_grad, (X,), {"up": X.flip(0), "out_grad": X}),
    (ops.mx_quantize_dual, (randn(2, 70, 40),), {"format": "nvfp4"}),
    (ops.mx_quantize_dual, (randn(70, 40),), {"format": "mxfp8", "square_tiles": True}),
    (
        ops.mx_quantize_groups,
        (randn(70, 40), torch.tensor([3, 70])),
        {"format": "mxfp4", "scale_layout": "paired"},
    ),
]


@pytest.mark.parametrize(
    ("op", "args", "keywords"), OP_CASES, ids=lambda op: getattr(op, "__name__", "")
)
def test_opcheck(op, args, keywords):
    assert set(torch.library.opcheck(op, args, keywords).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("op", "names"),
    [
        (ops.mx_quantize, "x format axis block_size scale_layout scale_rule rounding global_scale"),
        (ops.mx_dequantize, "data scales format dtype axis block_size scale_layout global_scale"),
        (
            ops.put_along_axis,
            "arr indices values axis reduce include_self broadcast propagate_nan ordered",
        ),
        (ops.take_along_axis, "arr indices axis broadcast"),
        (
            ops.rms_norm,
            "x weight norm_bias bias residual eps begin_axis residual_alpha weight_offset "
            "round_before_weight global_scale",
        ),
    ],
)
def test_the_order_of_arguments_is_that_of_the_first_release(op, names):
    assert [a.name for a in op.default._schema.arguments if not a.kwarg_only] == names.split()


def test_only_ops_that_check_indices_or_groups_are_kept_out_of_cuda_graphs():
    for op, *_ in OP_CASES:
        waits = any(name in op.__name__ for name in ("along_axis", "_dual", "_groups"))
        assert (torch.Tag.cudagraph_unsafe in op.default.tags) == waits, op


def test_every_op_is_checked():
    defined = {op for op in vars(mxkit.torch_ops).values() if hasattr(op, "register_fake")}
    assert len(defined) == len({op for op, *_ in OP_CASES})


@dataclasses.dataclass
class Inputs:
    rows: int

    def __iter__(self):
        tokens = torch.arange(self.rows)[:, None] * 7 % self.rows
        return iter((randn(self.rows, 96), randn(self.rows, 96).flip(1), tokens))


class Block(torch.nn.Module):
    """Every function, with each kind of result, between some of PyTorch's own operators."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(randn(96))

    def forward(self, x, residual, tokens):
        r = mxkit.rms_norm(-x, self.weight, residual=residual, quant=Mx("e4m3"), stats=True)
        y = mxkit.mx_dequantize(r.out, torch.bfloat16)
        codes = mxkit.layer_norm(y, quant=Static("int8", 0.05), stats=True)
        fp4 = mxkit.rms_norm(y, quant=Mx("nvfp4", global_scale=0.002, scale_layout="paired")).out
        q = mxkit.mx_quantize(mxkit.take_along_axis(y, tokens, 0), "nvfp4")
        again = MxTensor(q.data, q.scales, "nvfp4", global_scale=q.global_scale)
        sums = mxkit.put_along_axis(
            r.residual, tokens, mxkit.mx_dequantize(again, "bf16"), 0, "add"
        )
        masked = mxkit.put_along_axis(mxkit.mx_fake_quantize(sums, "nvfp4"), tokens[:1], 2.5, 0)
        wide, _ = mxkit.broadcast_tensors([tokens, y], copy=True)
        cann = mxkit.compat.cann.dynamic_mx_quant(y, scale_alg=2, dst_type_max=6.5)
        return masked.abs(), r.inv_std, codes.out, codes.mean, mxkit.mx_dequantize(fp4), wide, *cann


def assert_equal(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@torch.no_grad()
def test_compile():
    block = Block()
    compiled = torch.compile(block, fullgraph=True, dynamic=True)
    assert_equal(compiled(*Inputs(10)), block(*Inputs(10)))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_equal(compiled(*Inputs(33)), block(*Inputs(33)))


def test_compile_a_product():
    def products(x, experts):
        quantised = mxkit.mx_matmul(mxkit.mx_quantize(x, "mxfp8"), W, ROW[:5], dtype="bf16")
        return quantised, mxkit.mx_matmul(x, STACK, experts=experts)

    compiled = torch.compile(products, fullgraph=True, dynamic=True, backend="aot_eager")
    inputs = randn(7, 80), torch.arange(7) % 3
    assert_equal(compiled(*inputs), products(*inputs))


def test_compile_with_outputs_given():
    def step(x, residual, tokens, q, h):
        mxkit.rms_norm(x, residual=residual, out=x, residual_out=residual)
        mxkit.layer_norm(x, bias=x[0].clone(), residual_alpha=-2.0, residual_out=h)
        mxkit.put_along_axis(residual, tokens, x, 0, "amax", out=residual)
        mxkit.mx_dequantize(mxkit.mx_quantize(residual, "nvfp4", out=q), out=x)

    def state_after(function):
        q = mxkit.mx_quantize(torch.ones(10, 96), "nvfp4")
        inputs, h = list(Inputs(10)), randn(10, 96)
        function(*inputs, q, h)
        return *inputs, q.data, q.scales, q.global_scale, h

    assert_equal(state_after(torch.compile(step, fullgraph=True)), state_after(step))


def test_a_traced_out_leaves_a_shared_global_scale_alone():
    q = mxkit.mx_quantize(X, "nvfp4")
    shared, before = q.global_scale, q.global_scale.item()
    fill = torch.compile(
        lambda x: mxkit.mx_quantize(x, "NVFP4", out=q), fullgraph=True, backend="aot_eager"
    )
    fill(X * 2)
    assert (shared.item(), q.global_scale.item()) == (before, 2 * before)


@pytest.mark.parametrize(
    "keywords",
    [
        {"weight_offset": 5.0},
        {"scale": 0.1},
        {"rounding": "round"},
        {"block_size": 64},
        {"global_scale": SCALE},
        {"min": -1.0, "format": "e4m3"},
        {"scale_rule": "mse", "format": "e4m3", "scale": 0.1},
        {"scale_layout": "paired", "format": "int8", "scale": 0.1},
    ],
)
def test_an_op_ignores_no_argument(keywords):
    with pytest.raises(ValueError, match=f"^{next(iter(keywords))} is"):
        ops.rms_norm(X, **keywords)


def test_an_op_needs_the_global_scale():
    with pytest.raises(ValueError, match="global_scale is missing"):
        ops.mx_dequantize(CODES.data, CODES.scales, "nvfp4", torch.float16, 1, 16, "paired")


def test_a_traced_out_is_not_reinterpreted():
    def codes(out):
        return mxkit.rms_norm(torch.ones(1), quant=Static("e4m3", 0.1), out=out).out

    traced = torch.compile(codes, fullgraph=True, backend="eager")
    assert traced(torch.empty(1, dtype=torch.float8_e4m3fn)).item() == 10
    with pytest.raises(Exception, match="out has dtype"):
        traced(torch.empty(1, dtype=torch.float8_e5m2))


def test_a_bad_index_is_reported_from_a_compiled_graph():
    take = torch.compile(mxkit.take_along_axis, fullgraph=True, backend="aot_eager")
    with pytest.raises(IndexError, match=r"indices\[0\] is 80"):
        take(ROW, torch.tensor([80]), 0)


@pytest.mark.parametrize("strict", [False, True])
@torch.no_grad()
def test_export(strict):
    block, rows = Block(), {0: torch.export.Dim("rows", min=2)}
    program = torch.export.export(block, (*Inputs(10),), dynamic_shapes=[rows] * 3, strict=strict)
    assert ops.rms_norm.default in {node.target for node in program.graph.nodes}
    assert_equal(program.module()(*Inputs(33)), block(*Inputs(33)))


def test_tracing_needs_no_import_and_a_saved_program_needs_one(tmp_path):
    save = """
import sys, torch, mxkit
class Codes(torch.nn.Module):
    def forward(self, x):
        return mxkit.mx_quantize(x, "e2m1").data
x = torch.tensor([0.5, 6])
print(torch.compile(Codes(), fullgraph=True, backend="eager")(x).item())
torch.export.save(torch.export.export(Codes(), (x,)), sys.argv[1])
"""
    load = """
import sys, torch, mxkit.torch_ops
print(torch.export.load(sys.argv[1]).module()(torch.tensor([0.5, 6])).item())
"""
    for code in save, load:
        printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "codes.pt2"])
        assert int(printed) == 0x71
