"""ggml's MXFP4. It reads only f32, which it is given for free, and leaves threads to its caller."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import torch

from bench.peers.contender import Prepared
from bench.peers.mx.problem import BLOCK, Problem

FLOATS = ctypes.POINTER(ctypes.c_float)


def prepare(problem: Problem) -> Prepared:
    import ggml

    if problem.format != "e2m1":
        raise NotImplementedError("it has no MXFP8")
    x = problem.x.float()
    rows, columns = x.shape
    blocks = torch.zeros(x.numel() // BLOCK, 1 + BLOCK // 2, dtype=torch.uint8)
    share = -(-rows // problem.threads)
    pool = ThreadPoolExecutor(problem.threads)

    def quantize(row: int) -> None:
        source, count = ctypes.cast(x.data_ptr(), FLOATS), min(share, rows - row)
        ggml.ggml_quantize_chunk(
            ggml.GGML_TYPE_MXFP4, source, blocks.data_ptr(), row * columns, count, columns, None
        )

    def run() -> None:
        others = [pool.submit(quantize, row) for row in range(share, rows, share)]
        quantize(0)
        for other in others:
            other.result()

    def decode() -> torch.Tensor:
        """A block is its scale, then bytes that pair element j with element j + 16."""
        magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        codes = torch.cat([blocks[:, 1:] & 15, blocks[:, 1:] >> 4], 1).int()
        values = torch.cat([magnitudes, -magnitudes])[codes]
        return (values * 2 ** (blocks[:, :1].float() - 127)).view_as(x)

    return Prepared(run, decode)
