"""Times the contenders in turn, so that all of them see the same machine."""

import re
import statistics
import sys
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch

import mxkit
from bench.peers import with_ggml, with_onednn, with_onnxruntime, with_torch
from bench.peers.contender import Contender, Prepared, Problem

COLUMNS = 4096
OURS = Contender("mxkit", "mxkit", with_torch.ours, is_peer=False)
INTO_OUT = Contender("mxkit, with out=", "mxkit", with_torch.ours_into_out, is_peer=False)
CAST = Contender("PyTorch, a plain cast (not MX)", "torch", with_torch.plain_cast, is_peer=False)
CONTENDERS = (
    OURS,
    INTO_OUT,
    Contender("torchao, compiled", "torchao", with_torch.torchao_compiled),
    Contender("torchao, eager", "torchao", with_torch.torchao_eager),
    Contender("ggml (f32 input)", "ggml-python", with_ggml.prepare),
    Contender("ONNX Runtime (f32 input)", "onnxruntime", with_onnxruntime.prepare),
    Contender("oneDNN", "onednn", with_onednn.prepare),
    CAST,
)

# Relative RMS error on normal data is about 3% and 12%. Far more means that the work was not done.
MOST_ERROR = {"e4m3": 0.04, "e2m1": 0.14}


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


def _input(rows: int, threads: int) -> torch.Tensor:
    torch.set_num_threads(threads)
    mxkit.set_num_threads(threads)
    return torch.randn(rows, COLUMNS, generator=torch.Generator().manual_seed(0)).bfloat16()


def _sample(run: Callable[[], object]) -> float:
    """The first call warms the caches. One that outlasts any cache is a sample in itself."""
    first = timeit.timeit(run, number=1)
    if first > 0.05:
        return first
    calls = max(3, int(0.005 / first))
    return timeit.timeit(run, number=calls) / calls


def _checked(who: Contender, problem: Problem) -> Prepared:
    prepared = who.prepare(problem)
    prepared.run()
    x = problem.x.float()
    error = float((prepared.decode() - x).norm() / x.norm())
    if not error <= MOST_ERROR[problem.format]:
        raise RuntimeError(f"its result is off by {error:.0%}")
    return prepared


def compare(format: str, rows: int, threads: int, rounds: int) -> Outcome:
    print(f"{format}, {rows} rows, {threads} threads", file=sys.stderr)
    problem, outcome = Problem(_input(rows, threads), format, threads), Outcome()
    ready: dict[Contender, Prepared] = {}
    for who in CONTENDERS:
        try:
            ready[who] = _checked(who, problem)
        except Exception as error:
            if who.package == "mxkit":
                raise
            outcome.failures[who] = re.split(r"\n|\. ", str(error))[0] or type(error).__name__
    for _ in range(rounds * (10 if rows < 512 else 1)):  # short rounds are cheap, and noisy
        for who, prepared in ready.items():
            outcome.seconds.setdefault(who, []).append(_sample(prepared.run))
    return outcome


def beside_matrix_products(rows: int, threads: int) -> Mapping[str, float]:
    """A call's median time after another call, and after a product that fits in cache."""
    call = with_torch.ours_into_out(Problem(_input(rows, threads), "e4m3", threads)).run
    square = torch.randn(128, 128)
    before = {"alone": call, "alternating": lambda: square @ square}
    seconds: dict[str, list[float]] = {name: [] for name in before}
    for _ in range(50):
        for name, other in before.items():
            seconds[name] += [timeit.timeit(call, other, number=1) for _ in range(20)]
    return {name: statistics.median(times) for name, times in seconds.items()}
