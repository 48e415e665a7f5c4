"""Routes tokens to experts and combines their answers, with mxkit and with PyTorch alone.

pip install torch
python route_experts.py [--tokens 4096] [--width 1024] [--experts 16] [--top 2]
"""

import argparse
import timeit
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

import mxkit


class Indexing(NamedTuple):
    take: Callable[[Tensor, Tensor, int], Tensor]
    add_into: Callable[[Tensor, Tensor, Tensor, int], Tensor]


def torch_take(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    return arr.gather(axis, indices.expand(-1, arr.shape[1]) if axis == 0 else indices)


def torch_add_into(arr: Tensor, indices: Tensor, values: Tensor, axis: int) -> Tensor:
    return arr.scatter_add_(axis, *torch.broadcast_tensors(indices, values))


def mxkit_add_into(arr: Tensor, indices: Tensor, values: Tensor, axis: int) -> Tensor:
    mxkit.put_along_axis(arr, indices, values, axis, "add", out=arr)
    return arr


TORCH = Indexing(torch_take, torch_add_into)
MXKIT = Indexing(mxkit.take_along_axis, mxkit_add_into)


def mixture(
    using: Indexing, x: Tensor, router: Tensor, top: int, expert: Callable[[int, Tensor], Tensor]
) -> Tensor:
    logits = x @ router
    chosen = logits.topk(top).indices  # [tokens, top]
    gates = using.take(logits, chosen, 1).softmax(1)

    # Each choice is a slot. Sorted by expert, the slots of one expert lie together.
    slots = chosen.flatten().argsort(stable=True)[:, None]
    loads = torch.zeros(router.shape[1], dtype=torch.int64)
    using.add_into(loads, chosen.flatten(), torch.tensor(1), 0)

    # One index moves a whole row, in both directions: it is broadcast, and never expanded.
    tokens = slots // top
    inboxes = using.take(x, tokens, 0).split(loads.tolist())
    answers = torch.cat([expert(i, inbox) for i, inbox in enumerate(inboxes)])
    answers *= using.take(gates.reshape(-1, 1), slots, 0)
    return using.add_into(torch.zeros_like(x), tokens, answers, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Routes tokens to experts.")
    for name, default in ("tokens", 4096), ("width", 1024), ("experts", 16), ("top", 2):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(options.tokens, options.width)
    router = torch.randn(options.width, options.experts) / options.width**0.5
    weights = torch.randn(options.experts, options.width, options.width) / options.width**0.5

    def run(using: Indexing) -> Tensor:
        return mixture(using, x, router, options.top, lambda i, rows: (rows @ weights[i]).relu())

    def milliseconds(using: Indexing) -> float:
        calls = timeit.repeat(
            lambda: mixture(using, x, router, options.top, lambda _, rows: rows), number=1, repeat=9
        )
        return 1e3 * min(calls)

    ours, theirs = run(MXKIT), run(TORCH)
    print(f"largest difference from PyTorch: {(ours - theirs).abs().max():g}")
    print(f"among outputs up to {theirs.abs().max():.3g}")
    print(f"without the experts: {milliseconds(TORCH):.2f} ms, now {milliseconds(MXKIT):.2f} ms")


if __name__ == "__main__":
    main()
