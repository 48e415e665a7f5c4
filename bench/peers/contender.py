"""What every library in the comparison provides."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

BLOCK = 32


@dataclass(frozen=True)
class Problem:
    x: torch.Tensor  # bf16
    format: str  # "e4m3" or "e2m1"
    threads: int


@dataclass(frozen=True)
class Prepared:
    """`run` is timed. `decode` gives the values of its result, to check that it did the work."""

    run: Callable[[], object]
    decode: Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Contender:
    name: str
    package: str
    prepare: Callable[[Problem], Prepared]  # raises if the library cannot do this
    is_peer: bool = True  # it is not mxkit, and it does MX
