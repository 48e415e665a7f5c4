"""The tables for fake quantisation, SwiGLU and the backward passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bench.peers.contender import Contender, Prepared, Table
from bench.peers.indexing.problem import LAYOUTS
from bench.peers.training import fake, gates, norms, scatters

HEADING = """\
## Training

SwiGLU gives rows of 4096 from rows of twice that.
The norms are in bf16, with a residual, and each time is a forward and a backward pass through
autograd. The scatters are in f32, on the same layouts,
and each time is a backward pass alone, for both operands. Of an assignment's duplicates,
mxkit's own function gives only the last a gradient, which takes it more work.
"""
ROWS = 512, 16384


def _ours(name: str, prepare: Callable[[Any], Prepared]) -> Contender:
    return Contender(name, "mxkit", prepare, is_peer=False)


def _fake(title: str, format: str, most_error: float) -> Table:
    contenders = (
        _ours("mxkit", fake.ours),
        _ours("mxkit, in two calls", fake.in_two_calls),
        Contender("torchao, compiled", "torchao", fake.torchao_compiled),
    )
    return Table(title, contenders, partial(fake.Problem, format), most_error, ROWS)


def _norm(title: str, centres: bool) -> Table:
    contenders = (
        _ours("mxkit", norms.ours),
        Contender("PyTorch, compiled", "torch", norms.torch_compiled),
        Contender("PyTorch, eager", "torch", norms.torch_eager),
    )
    return Table(title, contenders, partial(norms.Problem, centres), 0.01, ROWS)


def _scatter(title: str, reduce: str) -> Table:
    contenders = (
        _ours("mxkit.compat.torch", scatters.by_pytorchs_name),
        *[_ours("mxkit", scatters.native)] * (reduce == "assign"),
        Contender("PyTorch", "torch", scatters.in_pytorch),
    )
    return Table(title, contenders, partial(scatters.Problem, reduce), 1e-5, LAYOUTS, "Layout")


TABLES = (
    _fake("Fake MXFP8, bf16", "e4m3", 0.04),
    _fake("Fake MXFP4, bf16", "e2m1", 0.15),
    Table(
        "SwiGLU to MXFP8, bf16",
        (
            _ours("mxkit", gates.ours),
            Contender("PyTorch and torchao, compiled", "torchao", gates.torchao_compiled),
        ),
        gates.Problem,
        0.04,
        ROWS,
    ),
    _norm("RMSNorm, forward and backward", False),
    _norm("LayerNorm, forward and backward", True),
    *(
        _scatter(f"Scatter's backward, {how}", how)
        for how in ("assign", "sum", "prod", "mean", "amax")
    ),
    _scatter("Gather's backward", "take"),
)
