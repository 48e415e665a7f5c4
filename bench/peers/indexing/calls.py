"""Each library's calls. Every contender writes to memory of its own."""

from collections.abc import Callable

import numpy as np
import torch

import mxkit
from bench.peers.contender import NoSuchCallError, Prepared
from bench.peers.indexing.problem import Problem


def _writing(p: Problem, call: Callable[[torch.Tensor], object]) -> Prepared:
    target = (p.values if p.reduce == "take" else p.arr).clone()
    return Prepared(lambda: call(target), lambda: target)


def _row_numbers(p: Problem) -> torch.Tensor:
    if not p.by_rows:
        raise NoSuchCallError
    return p.indices[:, 0]


def ours(p: Problem) -> Prepared:
    if p.reduce == "take":
        return _writing(p, lambda out: mxkit.take_along_axis(p.arr, p.indices, p.axis, out=out))
    return _writing(
        p, lambda a: mxkit.put_along_axis(a, p.indices, p.values, p.axis, p.reduce, out=a)
    )


def torch_scatter(p: Problem) -> Prepared:
    method = torch.Tensor.scatter_ if p.reduce == "assign" else torch.Tensor.scatter_add_
    return _writing(p, lambda a: method(a, p.axis, p.expanded, p.values))


def torch_scatter_reduce(p: Problem) -> Prepared:
    reduce = "sum" if p.reduce == "add" else p.reduce
    return _writing(p, lambda a: a.scatter_reduce_(p.axis, p.expanded, p.values, reduce))


def torch_gather(p: Problem) -> Prepared:
    return _writing(p, lambda out: torch.gather(p.arr, p.axis, p.expanded, out=out))


def torch_by_rows(p: Problem) -> Prepared:
    rows = _row_numbers(p)
    if p.reduce == "take":
        return _writing(p, lambda out: torch.index_select(p.arr, 0, rows, out=out))
    if p.reduce == "assign":
        return _writing(p, lambda a: a.index_copy_(0, rows, p.values))
    if p.reduce == "add":
        return _writing(p, lambda a: a.index_add_(0, rows, p.values))
    return _writing(p, lambda a: a.index_reduce_(0, rows, p.values, p.reduce))


def numpy_along_axis(p: Problem) -> Prepared:
    arr, indices, values = p.arr.numpy().copy(), p.indices.numpy(), p.values.numpy()
    if p.reduce == "assign":
        return Prepared(
            lambda: np.put_along_axis(arr, indices, values, p.axis), lambda: torch.from_numpy(arr)
        )

    def take() -> np.ndarray:
        return np.take_along_axis(arr, indices, p.axis)

    return Prepared(take, lambda: torch.from_numpy(take()))


def numpy_by_rows(p: Problem) -> Prepared:
    rows, arr, values = _row_numbers(p).numpy(), p.arr.numpy().copy(), p.values.numpy()
    if p.reduce == "assign":
        return Prepared(lambda: arr.__setitem__(rows, values), lambda: torch.from_numpy(arr))
    return Prepared(lambda: arr[rows], lambda: torch.from_numpy(arr[rows]))
