"""[DEVICE ROWS]: times what torch.compile makes of three rows of gpu_bench, on the same shape."""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor

DEVICE, ROWS = (sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else ("cuda", 32768)


def to_mxfp8(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().unflatten(-1, (-1, 32))
    scales = ((blocks.abs().amax(-1, keepdim=True).view(torch.int32) >> 23) - 8).clamp(0, 254)
    multipliers = ((254 - scales) << 23).view(torch.float32)
    return (blocks * multipliers).clamp(-448, 448).to(torch.float8_e4m3fn), scales.to(torch.uint8)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    inv_std = (h.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()
    return (h * inv_std * weight).to(x.dtype), h


def add_rms_norm_mxfp8(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    y, h = add_rms_norm(x, residual, weight)
    return *to_mxfp8(y), h


def seconds_for(call: Callable[..., object], arguments: tuple[Tensor, ...]) -> float:
    wait = getattr(torch, DEVICE).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(50):
        call(*arguments)
    wait()
    return (time.perf_counter() - start) / 50


x, residual = torch.randn(2, ROWS, 4096, dtype=torch.bfloat16, device=DEVICE)
terms = x, residual, x[0].clone()
print(f"\n| torch.compile {torch.__version__} | µs |\n|---|--:|")
for name, function, arguments in [
    ("to mxfp8", to_mxfp8, (x,)),
    ("add + rms_norm", add_rms_norm, terms),
    ("add + rms_norm + mxfp8", add_rms_norm_mxfp8, terms),
]:
    compiled = torch.compile(function, fullgraph=True)
    times = [seconds_for(compiled, arguments) for _ in range(7)]
    print(f"| {name} | {1e6 * statistics.median(times):.1f} |")
