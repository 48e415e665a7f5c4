"""h = x + residual + bias and y = norm(h), with both written."""

import torch
from torch.nn import functional

from bench.peers.contender import COLUMNS, normal

EPS = 1e-5
STEP = 0.05  # of int8


class Problem:
    def __init__(
        self, centres: bool, dtype: torch.dtype, codes: str | None, rows: int, threads: int
    ) -> None:
        self.centres, self.codes, self.threads = centres, codes, threads
        self.x, self.residual = (normal(rows, COLUMNS, seed=i).to(dtype) for i in range(2))
        self.bias = normal(COLUMNS, seed=2).to(dtype)
        self.weight = (1 + normal(COLUMNS, seed=3) / 8).to(dtype)
        self.shift = (normal(COLUMNS, seed=4) / 8).to(dtype) if centres else None

    def normalise(self, h: torch.Tensor) -> torch.Tensor:
        weight = self.weight.to(h.dtype)
        if self.shift is None:
            return functional.rms_norm(h, (COLUMNS,), weight, EPS)
        return functional.layer_norm(h, (COLUMNS,), weight, self.shift.to(h.dtype), EPS)

    def expected(self) -> torch.Tensor:
        h = self.x.float() + self.residual + self.bias
        return self.joined(self.normalise(h), h)

    @staticmethod
    def joined(y: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        """Both results as one tensor of values."""
        return torch.cat([y * STEP if y.dtype == torch.int8 else y.float(), h.float()])
