"""Times the contenders in turn, so that all of them see the same machine."""

import ctypes
import gc
import re
import statistics
import sys
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

import mxkit
from bench.peers import mx
from bench.peers.contender import Contender, NoSuchCallError, Prepared, Table


@dataclass
class Outcome:
    seconds: dict[Contender, list[float]] = field(default_factory=dict)  # one for each round
    failures: dict[Contender, str] = field(default_factory=dict)

    def time(self, who: Contender) -> float:
        return statistics.median(self.seconds[who])

    def ratio(self, slower: Contender, faster: Contender) -> float:
        pairs = zip(self.seconds[slower], self.seconds[faster], strict=True)
        return statistics.median(a / b for a, b in pairs)

    def fastest_peer(self) -> Contender | None:
        return min((who for who in self.seconds if who.is_peer), key=self.time, default=None)


def _use(threads: int) -> None:
    torch.set_num_threads(threads)  # oneDNN shares its OpenMP
    mxkit.set_num_threads(threads)


def _release_memory() -> None:
    """The heap never shrinks by itself here, and compiled code holds on to its last inputs."""
    torch.compiler.reset()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _sample(run: Callable[[], object]) -> float:
    """The first call warms the caches. One that outlasts any cache is a sample in itself."""
    first = timeit.timeit(run, number=1)
    if first > 0.05:
        return first
    calls = max(3, int(0.005 / first))
    return timeit.timeit(run, number=calls) / calls


def _checked(prepared: Prepared, expected: torch.Tensor, most_error: float) -> Prepared:
    prepared.run()
    error = float((prepared.decode() - expected).norm() / expected.norm())
    if not error <= most_error:
        raise RuntimeError(f"its result is off by {error:.2%}")
    return prepared


def compare(table: Table, size: Any, threads: int, rounds: int) -> Outcome:
    print(f"{table.title}, {size}, {threads} threads", file=sys.stderr)
    _release_memory()
    _use(threads)
    problem, outcome = table.problem(size, threads), Outcome()
    expected = problem.expected()
    ready: dict[Contender, Prepared] = {}
    for who in table.contenders:
        try:
            ready[who] = _checked(who.prepare(problem), expected, table.most_error)
        except NoSuchCallError:
            continue
        except Exception as error:
            if who.package == "mxkit":
                raise
            outcome.failures[who] = re.split(r"\n|\. ", str(error))[0] or type(error).__name__
    is_short = _sample(ready[table.contenders[0]].run) < 1e-4
    for _ in range(rounds * (10 if is_short else 1)):  # short rounds are cheap, and noisy
        for who, prepared in ready.items():
            outcome.seconds.setdefault(who, []).append(_sample(prepared.run))
    return outcome


def beside_matrix_products(rows: int, threads: int) -> Mapping[str, float]:
    """A call's median time after another call, and after a product that fits in cache."""
    _use(threads)
    call = mx.INTO_OUT.prepare(mx.MXFP8.problem(rows, threads)).run
    square = torch.randn(128, 128)
    before = {"alone": call, "alternating": lambda: square @ square}
    seconds: dict[str, list[float]] = {name: [] for name in before}
    for _ in range(50):
        for name, other in before.items():
            seconds[name] += [timeit.timeit(call, other, number=1) for _ in range(20)]
    return {name: statistics.median(times) for name, times in seconds.items()}
