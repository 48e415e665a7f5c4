"""Quantise bf16 along its rows."""

import torch

from bench.peers.contender import COLUMNS, normal

BLOCK = 32


class Problem:
    def __init__(self, format: str, rows: int, threads: int) -> None:
        self.x = normal(rows, COLUMNS).bfloat16()
        self.format, self.threads = format, threads

    def expected(self) -> torch.Tensor:
        return self.x.float()
