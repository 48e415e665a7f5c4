"""Times mxkit, torch.compile and torchao on gpu_bench's rows, through PyTorch, in one run."""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import mxkit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--rows", type=int, default=32768)
parser.add_argument("--backend", default="inductor", help="of torch.compile")
options = parser.parse_args()

Call = Callable[[], object]
x, residual = torch.randn(2, options.rows, 4096, dtype=torch.bfloat16, device=options.device)
weight, global_scale = x[0].clone(), torch.tensor(0.001, device=options.device)
E2M1_VALUES = x.new_tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def e2m1_bytes(products: Tensor) -> Tensor:
    size = products.abs()
    codes = (2 * size).minimum(size + 2).minimum(size / 2 + 4).round().clamp(max=7).to(torch.uint8)
    codes |= products.signbit().to(torch.uint8) << 3
    return codes[..., ::2] | codes[..., 1::2] << 4


def to_mx(values: Tensor, format: str, axis: int = -1) -> tuple[Tensor, Tensor]:
    blocks, within = values.float().unflatten(axis, (-1, 32)), 1 if axis == 0 else -1
    exponents = blocks.abs().amax(within, keepdim=True).view(torch.int32) >> 23
    scales = (exponents - (8 if format == "mxfp8" else 2)).clamp(0, 254)
    products = blocks * ((254 - scales) << 23).view(torch.float32)
    if format == "mxfp4":
        return e2m1_bytes(products), scales.to(torch.uint8)
    return products.clamp(-448, 448).to(torch.float8_e4m3fn), scales.to(torch.uint8)


def to_nvfp4(values: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    blocks = values.float().unflatten(-1, (-1, 16))
    ideal = blocks.abs().amax(-1, keepdim=True) / 6 / scale
    scales = ideal.clamp(2**-6, 448).to(torch.float8_e4m3fn)
    return e2m1_bytes(blocks * (1 / scale / scales.float())), scales


def quantize(values: Tensor, format: str | None) -> object:
    if format == "nvfp4":
        return to_nvfp4(values, global_scale)
    return to_mx(values, format) if format else values


def from_mx(codes: Tensor, scales: Tensor) -> Tensor:
    if codes.dtype == torch.uint8:
        codes = E2M1_VALUES[torch.stack([codes & 15, codes >> 4], -1).flatten(-2).int()]
    return (codes.float() * (scales.int() << 23).view(torch.float32)).bfloat16()


def by_torchao(format: str, finds_scale: bool = False) -> Call | None:
    if not importlib.util.find_spec("torchao"):
        return None
    from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

    if format != "nvfp4":
        element = torch.float8_e4m3fn if format == "mxfp8" else torch.float4_e2m1fn_x2
        return lambda: mx_tensor.to_mx(x, element, 32)
    return lambda: nvfp4_tensor.nvfp4_quantize(x, 16, found() if finds_scale else global_scale)


def found() -> Tensor:
    return x.abs().amax().float() / 2688


def given(format: str | None) -> dict[str, Tensor]:
    return {"global_scale": global_scale} if format == "nvfp4" else {}


def quantiser(format: str) -> tuple[Call | None, ...]:
    return (
        lambda: mxkit.mx_quantize(x, format, **given(format)),
        lambda: quantize(x, format),
        by_torchao(format),
    )


def dequantiser(format: str) -> tuple[Call | None, ...]:
    ours, theirs = mxkit.mx_quantize(x, format), to_mx(x, format)
    return lambda: mxkit.mx_dequantize(ours), lambda: from_mx(*theirs), None


def norm(name: str, adds: bool, format: str | None = None) -> tuple[Call | None, ...]:
    quant = format and mxkit.Mx(format, **given(format))

    def theirs() -> object:
        h = x + residual if adds else x
        y = quantize(getattr(functional, name)(h, weight.shape, weight, eps=1e-6), format)
        return (y, h) if adds else y

    terms = {"residual": residual} if adds else {}
    return lambda: getattr(mxkit, name)(x, weight, eps=1e-6, quant=quant, **terms), theirs, None


def gated() -> Tensor:
    return (functional.silu(x.float()) * residual).bfloat16()


def fake_mxfp4() -> Tensor:
    return from_mx(*to_mx(x, "mxfp4"))


ROWS = {
    "copy": (x.clone, None, None),
    "to mxfp8": quantiser("mxfp8"),
    "to mxfp8, axis 0": (
        lambda: mxkit.mx_quantize(x, "mxfp8", axis=0),
        lambda: to_mx(x, "mxfp8", 0),
        None,
    ),
    "to mxfp4": quantiser("mxfp4"),
    "to nvfp4": quantiser("nvfp4"),
    "to nvfp4, with its global scale": (
        lambda: mxkit.mx_quantize(x, "nvfp4"),
        lambda: to_nvfp4(x, found()),
        by_torchao("nvfp4", finds_scale=True),
    ),
    "from mxfp8": dequantiser("mxfp8"),
    "from mxfp4": dequantiser("mxfp4"),
    "add + rms_norm": norm("rms_norm", True),
    "add + layer_norm": norm("layer_norm", True),
    "rms_norm": norm("rms_norm", False),
    **{f"add + rms_norm + {f}": norm("rms_norm", True, f) for f in ("mxfp8", "mxfp4", "nvfp4")},
    "rms_norm + mxfp8": norm("rms_norm", False, "mxfp8"),
    "fake mxfp4": (lambda: mxkit.mx_fake_quantize(x, "mxfp4"), fake_mxfp4, None),
    "to mxfp8, both axes": (
        lambda: mxkit.mx_quantize_dual(x, "mxfp8"),
        lambda: (to_mx(x, "mxfp8"), to_mx(x, "mxfp8", 0)),
        None,
    ),
    "swiglu": (lambda: mxkit.swiglu(x, up=residual), gated, None),
    "swiglu + mxfp8": (
        lambda: mxkit.swiglu(x, up=residual, quant=mxkit.Mx("mxfp8")),
        lambda: to_mx(gated(), "mxfp8"),
        None,
    ),
}

# Of these, the backward pass alone is timed, to the leaves that it names.
a, b, w = (each.detach().requires_grad_() for each in (x, residual, weight))
TRAINED = {
    "rms_norm": (
        (a, w),
        lambda: mxkit.rms_norm(a, w, eps=1e-6).out,
        lambda: functional.rms_norm(a, w.shape, w, eps=1e-6),
    ),
    "swiglu": ((a, b), lambda: mxkit.swiglu(a, up=b), lambda: functional.silu(a) * b),
}


def compiled(call: Call | None) -> Call | None:
    torch.compiler.reset()  # rows share their code, and would use up its recompilations
    return call and torch.compile(call, fullgraph=True, backend=options.backend)


def backward(forward: Any, leaves: tuple[Tensor, ...]) -> Call:
    result = forward()
    return lambda: torch.autograd.grad(result, leaves, residual, retain_graph=True)


def microseconds(call: Call | None) -> str:
    if not call:
        return ""
    wait, times = getattr(torch, options.device).synchronize, []
    for _ in range(5):
        wait()
        start = time.perf_counter()
        for _ in range(20):
            call()
        wait()
        times.append((time.perf_counter() - start) / 20)
    return f"{1e6 * statistics.median(times):.1f}"


print(f"| µs, with PyTorch {torch.__version__} | mxkit | torch.compile | torchao, compiled |")
print("|---|--:|--:|--:|")
for name, (ours, *peers) in ROWS.items():
    cells = [name, microseconds(ours), *(microseconds(compiled(each)) for each in peers)]
    print(f"| {' | '.join(cells)} |", flush=True)
for name, (leaves, ours, theirs) in TRAINED.items():
    cells = [microseconds(backward(each, leaves)) for each in (ours, compiled(theirs))]
    print(f"| {name}, backward | {' | '.join(cells)} | |", flush=True)
