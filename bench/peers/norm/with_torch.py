"""The contenders that take PyTorch tensors."""

from collections.abc import Callable
from typing import Any

import torch

import mxkit
from bench.peers.contender import Prepared
from bench.peers.mx.with_torch import to_mx_bytes
from bench.peers.norm.problem import EPS, STEP, Problem
from bench.peers.runtimes import compiled

QUANTISERS = {None: None, "int8": mxkit.Static("int8", STEP), "mxfp8": mxkit.Mx("e4m3")}


def _prepared(run: Callable[[], Any]) -> Prepared:
    def decode() -> torch.Tensor:
        y, h = run()[:2]
        if isinstance(y, tuple):
            y = mxkit.MxTensor(*y, "e4m3")
        return Problem.joined(mxkit.mx_dequantize(y) if isinstance(y, mxkit.MxTensor) else y, h)

    return Prepared(run, decode)


def ours(p: Problem, y: Any = None, h: Any = None) -> Prepared:
    norm, quant = mxkit.layer_norm if p.centres else mxkit.rms_norm, QUANTISERS[p.codes]
    return _prepared(
        lambda: norm(
            p.x,
            p.weight,
            p.shift,
            eps=EPS,
            bias=p.bias,
            residual=p.residual,
            quant=quant,
            out=y,
            residual_out=h,
        )
    )


def ours_into_out(problem: Problem) -> Prepared:
    return ours(problem, *ours(problem).run()[:2])


def _in_torch(problem: Problem, wrap: Callable[[Any], Any]) -> Prepared:
    quantize = to_mx_bytes("e4m3") if problem.codes == "mxfp8" else None

    def fused(x: torch.Tensor, residual: torch.Tensor) -> tuple[Any, torch.Tensor]:
        h = x + residual + problem.bias
        y = problem.normalise(h)
        if problem.codes == "int8":
            y = (y * (1 / STEP)).round().clamp(-128, 127).to(torch.int8)
        return quantize(y) if quantize else y, h

    function = wrap(fused)
    return _prepared(lambda: function(problem.x, problem.residual))


def torch_eager(problem: Problem) -> Prepared:
    return _in_torch(problem, lambda function: function)


def torch_compiled(problem: Problem) -> Prepared:
    return _in_torch(problem, compiled)
