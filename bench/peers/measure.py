"""Times the contenders in turn, so that all of them see the same machine."""

import os
import re
import resource
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import mxkit
from bench.peers import heap, mx
from bench.peers.contender import Contender, NoSuchCallError, Prepared, Table


@dataclass
class Outcome:
    seconds: dict[Contender, list[float]] = field(default_factory=dict)  # one for each round
    errors: dict[Contender, float] = field(default_factory=dict)  # relative RMS
    failures: dict[Contender, str] = field(default_factory=dict)
    huge_share: float = 0

    def time(self, who: Contender) -> float:
        return statistics.median(self.seconds[who])

    def ratio(self, slower: Contender, faster: Contender) -> float:
        pairs = zip(self.seconds[slower], self.seconds[faster], strict=False)  # the rounds of both
        return statistics.median(a / b for a, b in pairs)

    def fastest_peer(self) -> Contender | None:
        return min((who for who in self.seconds if who.is_peer), key=self.time, default=None)


def _use(threads: int) -> None:
    torch.set_num_threads(threads)  # oneDNN shares its OpenMP
    mxkit.set_num_threads(threads)


def _seconds_of_others() -> float:
    """CPU time that went to anything but this process, since some fixed moment."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def _sample(run: Callable[[], object], long_call: float) -> float:
    """The first call warms the caches. One that outlasts any cache is a sample in itself, unless
    it had to grow the heap."""
    faults = _page_faults()
    first = timeit.timeit(run, number=1)
    if first > long_call and _page_faults() > faults:
        first = timeit.timeit(run, number=1)
    if first > long_call:
        return first
    calls = max(3, int(0.005 / first))
    return timeit.timeit(run, number=calls) / calls


def _checked_error(prepared: Prepared, expected: torch.Tensor, most_error: float) -> float:
    prepared.run()
    if prepared.expected is not None:
        expected = prepared.expected
    error = float((prepared.decode() - expected).norm() / expected.norm())
    if not error <= most_error:
        raise RuntimeError(f"its result is off by {error:.2%}")
    return error


def _take_turns(
    table: Table, ready: Mapping[Contender, Prepared], rounds: int
) -> dict[Contender, list[float]]:
    is_short = _sample(next(iter(ready.values())).run, table.long_call) < 1e-4
    seconds: dict[Contender, list[float]] = {who: [] for who in ready}
    left = dict.fromkeys(ready, table.allowance * rounds)
    for done in range(rounds * (10 if is_short else 1)):  # short rounds are cheap, and noisy
        for who, prepared in ready.items():
            if left[who] > 0 or done < rounds / 3:
                start = time.perf_counter()
                seconds[who].append(_sample(prepared.run, table.long_call))
                left[who] -= time.perf_counter() - start
    return seconds


def compare(table: Table, size: Any, threads: int, rounds: int) -> Outcome:
    print(f"{table.title}, {size}, {threads} threads", file=sys.stderr)
    heap.release()
    _use(threads)
    problem, outcome = table.problem(size, threads), Outcome()
    expected = problem.expected()
    ready: dict[Contender, Prepared] = {}
    for who in table.contenders:
        try:
            prepared = who.prepare(problem)
            outcome.errors[who] = _checked_error(prepared, expected, table.most_error)
            ready[who] = prepared
        except NoSuchCallError:
            continue
        except Exception as error:
            if who.package == "mxkit":
                raise
            outcome.failures[who] = re.split(r"\n|\. ", str(error))[0] or type(error).__name__
    heap.move_to_huge_pages()
    outcome.huge_share = heap.huge_share()
    start, others = time.perf_counter(), _seconds_of_others()
    if ready:
        outcome.seconds = _take_turns(table, ready, rounds)
    # A thread that waits for one that lost its core makes a call hundreds of times as long.
    if _seconds_of_others() - others > 0.05 + 0.1 * (time.perf_counter() - start):
        print("  other processes were busy, so these times may be too long", file=sys.stderr)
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
