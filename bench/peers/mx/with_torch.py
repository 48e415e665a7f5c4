"""The contenders that take PyTorch tensors."""

from collections.abc import Callable

import torch

import mxkit
from bench.peers.contender import Prepared
from bench.peers.mx.problem import BLOCK, Problem
from bench.peers.runtimes import compiled

Quantizer = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def ours(problem: Problem) -> Prepared:
    def run() -> mxkit.MxTensor:
        return mxkit.mx_quantize(problem.x, problem.format)

    return Prepared(run, lambda: mxkit.mx_dequantize(run()))


def ours_into_out(problem: Problem) -> Prepared:
    x, format = problem.x, problem.format
    q = mxkit.mx_quantize(torch.zeros_like(x), format)
    return Prepared(lambda: mxkit.mx_quantize(x, format, out=q), lambda: mxkit.mx_dequantize(q))


def plain_cast(problem: Problem) -> Prepared:
    x = problem.x
    dtype = torch.float8_e4m3fn if problem.format == "e4m3" else torch.float4_e2m1fn_x2
    return Prepared(lambda: x.to(dtype), lambda: x.to(dtype).float())


def to_mx_bytes(format: str) -> Quantizer:
    from torchao.prototype.mx_formats.mx_tensor import to_mx

    def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        element = torch.float8_e4m3fn if format == "e4m3" else torch.float4_e2m1fn_x2
        scales, data = to_mx(x, element, BLOCK)
        return data, scales.view(torch.uint8)  # inductor's C++ has no E8M0

    return quantize


def _prepared(quantize: Quantizer, problem: Problem) -> Prepared:
    return Prepared(
        lambda: quantize(problem.x),
        lambda: mxkit.mx_dequantize(mxkit.MxTensor(*quantize(problem.x), problem.format)),
    )


def torchao_eager(problem: Problem) -> Prepared:
    return _prepared(to_mx_bytes(problem.format), problem)


def torchao_compiled(problem: Problem) -> Prepared:
    return _prepared(compiled(to_mx_bytes(problem.format)), problem)
