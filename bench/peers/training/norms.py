"""h = x + residual and y = norm(h), and then the gradients that both of theirs give."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import mxkit
from bench.peers.contender import COLUMNS, Prepared, normal
from bench.peers.runtimes import compiled

EPS = 1e-5


class Problem:
    def __init__(self, centres: bool, rows: int, threads: int) -> None:
        x, residual, *self.upstream = (normal(rows, COLUMNS, seed=i).bfloat16() for i in range(4))
        parameters = [(1 + normal(COLUMNS, seed=i) / 8).bfloat16() for i in range(1 + centres)]
        self.centres = centres
        self.inputs = [each.requires_grad_() for each in (x, residual, *parameters)]

    def formula(self, x: torch.Tensor, residual: torch.Tensor, *parameters: Any) -> Any:
        h, norm = x + residual, functional.layer_norm if self.centres else functional.rms_norm
        return norm(h, (COLUMNS,), *parameters, eps=EPS), h

    def expected(self) -> torch.Tensor:
        inputs = [each.detach().float().requires_grad_() for each in self.inputs]
        upstream = [each.float() for each in self.upstream]
        return torch.autograd.grad(self.formula(*inputs), inputs[0], upstream)[0]


def _prepared(p: Problem, forward: Callable[..., Any]) -> Prepared:
    def run() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(forward(*p.inputs), p.inputs, p.upstream)

    return Prepared(run, lambda: run()[0].float())


def ours(p: Problem) -> Prepared:
    norm = mxkit.layer_norm if p.centres else mxkit.rms_norm
    return _prepared(p, lambda x, r, *parameters: norm(x, *parameters, eps=EPS, residual=r)[:2])


def torch_compiled(p: Problem) -> Prepared:
    return _prepared(p, compiled(p.formula))


def torch_eager(p: Problem) -> Prepared:
    return _prepared(p, p.formula)
