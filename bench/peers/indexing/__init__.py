"""The tables for put_along_axis and take_along_axis."""

from collections.abc import Callable
from functools import partial

from bench.peers.contender import Contender, Prepared, Table
from bench.peers.indexing import calls
from bench.peers.indexing.problem import LAYOUTS, Problem

HEADING = """\
## Scatter and gather

f32, in place, with uniform random int64 indices. mxkit's time includes a pass that checks every
index before it writes. NumPy has one thread. The [layouts](performance.md#what-the-rows-do) are
those of the other benchmark.
"""


def _table(title: str, reduce: str, peers: dict[str, Callable[[Problem], Prepared]]) -> Table:
    contenders = (
        Contender("mxkit", "mxkit", calls.ours, is_peer=False),
        *(Contender(name, name.partition(" ")[0], call) for name, call in peers.items()),
    )
    return Table(title, contenders, partial(Problem, reduce), 1e-6, LAYOUTS, "Layout")


REDUCING = {
    "torch `scatter_reduce_`": calls.torch_scatter_reduce,
    "torch `index_reduce_`": calls.torch_by_rows,
}
TABLES = (
    _table(
        "put_along_axis, assign",
        "assign",
        {
            "torch `scatter_`": calls.torch_scatter,
            "torch `index_copy_`": calls.torch_by_rows,
            "numpy `put_along_axis`": calls.numpy_along_axis,
            "numpy `arr[rows] = values`": calls.numpy_by_rows,
        },
    ),
    _table(
        "put_along_axis, add",
        "add",
        {
            "torch `scatter_add_`": calls.torch_scatter,
            "torch `scatter_reduce_`": calls.torch_scatter_reduce,
            "torch `index_add_`": calls.torch_by_rows,
        },
    ),
    _table("put_along_axis, amax", "amax", REDUCING),
    _table("put_along_axis, mean", "mean", REDUCING),
    _table(
        "take_along_axis",
        "take",
        {
            "torch `gather`": calls.torch_gather,
            "torch `index_select`": calls.torch_by_rows,
            "numpy `take_along_axis`": calls.numpy_along_axis,
            "numpy `arr[rows]`": calls.numpy_by_rows,
        },
    ),
)
