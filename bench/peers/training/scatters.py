"""The backward pass of a scatter or a gather."""

from typing import Any

import torch

import mxkit
from bench.peers.contender import Prepared, normal
from bench.peers.indexing.problem import Layout
from bench.peers.indexing.problem import Problem as Forward


class Problem(Forward):
    def __init__(self, reduce: str, layout: Layout, threads: int) -> None:
        super().__init__(reduce, layout, threads)
        self.inputs = [self.arr, self.values][: 1 if reduce == "take" else 2]
        self.upstream = normal(*(self.expanded if reduce == "take" else self.arr).shape, seed=3)
        for each in self.inputs:
            each.requires_grad_()

    def forward(self, library: Any) -> Any:
        arguments = self.arr, self.axis, self.expanded, self.values
        if self.reduce == "take":
            return library.gather(*arguments[:3])
        if self.reduce in ("assign", "sum"):
            return (library.scatter if self.reduce == "assign" else library.scatter_add)(*arguments)
        return library.scatter_reduce(*arguments, self.reduce)

    def expected(self) -> torch.Tensor:
        return in_pytorch(self).decode()


def _prepared(p: Problem, result: torch.Tensor) -> Prepared:
    def run() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(result, p.inputs, p.upstream, retain_graph=True)

    # The values of an assignment differ by design.
    return Prepared(run, lambda: run()[0 if p.reduce == "assign" else -1])


def by_pytorchs_name(p: Problem) -> Prepared:
    return _prepared(p, p.forward(mxkit.compat.torch))


def native(p: Problem) -> Prepared:
    return _prepared(p, mxkit.put_along_axis(p.arr, p.expanded, p.values, p.axis))


def in_pytorch(p: Problem) -> Prepared:
    return _prepared(p, p.forward(torch))
