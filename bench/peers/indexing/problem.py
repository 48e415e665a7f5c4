"""A put in place, or a take, with uniform random indices."""

from typing import Any, NamedTuple

import torch

from bench.peers.contender import normal


class Layout(NamedTuple):
    name: str
    arr: tuple[int, int]
    indices: tuple[int, int]
    axis: int

    def __str__(self) -> str:
        return self.name


LAYOUTS = (
    Layout("Along rows", (4096, 4096), (4096, 4096), 1),
    Layout("Down columns", (4096, 4096), (4096, 4096), 0),
    Layout("Whole rows", (8192, 256), (65536, 1), 0),
    Layout("Top-k", (512, 32000), (512, 64), 1),
)


class Problem:
    def __init__(self, reduce: Any, layout: Layout, threads: int) -> None:
        self.reduce, self.axis = reduce, layout.axis
        self.arr = normal(*layout.arr)
        generator = torch.Generator().manual_seed(1)
        self.indices = torch.randint(layout.arr[self.axis], layout.indices, generator=generator)
        self.by_rows = layout.indices[1] == 1
        self.expanded = self.indices.expand(-1, layout.arr[1]) if self.by_rows else self.indices
        self.values = normal(*self.expanded.shape, seed=2)
        if reduce == "assign":  # duplicates agree, since PyTorch's threads write them in any order
            self.values = normal(*layout.arr, seed=2).gather(self.axis, self.expanded)

    def expected(self) -> torch.Tensor:
        if self.reduce == "take":
            return self.arr.gather(self.axis, self.expanded)
        if self.reduce == "assign":
            return self.arr.scatter(self.axis, self.expanded, self.values)
        reduce = "sum" if self.reduce == "add" else self.reduce
        return self.arr.scatter_reduce(self.axis, self.expanded, self.values, reduce)
