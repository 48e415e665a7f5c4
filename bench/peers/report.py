"""The results as a page of the manual."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from subprocess import check_output
from typing import Any

from bench.peers import ggml_api, indexing, mx, norm, onednn, training
from bench.peers.contender import COLUMNS, Contender, Table
from bench.peers.measure import Outcome

# By table and size, for each thread count. The pages have one thread, then all.
Results = Mapping[Table, Mapping[Any, Sequence[Outcome]]]

INTRODUCTION = """\
# Against other libraries

`make bench-peers` writes this page and its chart.

![Time to quantise, alone and fused with RMSNorm, for mxkit and its peers](peers.svg)

Each library works on standard normal values, in rows of {columns} unless a table says otherwise.
It is called from Python, and its result is checked. They take turns in one process for {rounds}
rounds, or ten times as many where mxkit needs under 0.1 ms. A time is the median round, and a ratio
is the median of the rounds' ratios. A cell `a / b` is 1 thread / {threads} threads.

Each peer gets its best chance. The heap is kept warm and on huge pages. PyTorch compiles vector
code for each shape. oneDNN and ONNX Runtime run on buffers that are bound and checked in advance.

The machine: {machine}. The versions: {versions}.
"""


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def machine() -> str:
    cpu = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    name = cpu.get("model name", os.uname().machine)
    if "cpu family" in cpu:
        name += f" (family {cpu['cpu family']}, model {cpu['model']})"
    tier = re.findall(r"tier +(\w+)", check_output(["mxkit", "info"], text=True))[0]
    return f"{name}, {tier} tier"


def versions(tables: Iterable[Table]) -> str:
    found = []
    for package in sorted(
        {who.package for table in tables for who in table.contenders} - {"mxkit"}
    ):
        with contextlib.suppress(ImportError, OSError):
            library = {"ggml": ggml_api, "onednn": onednn}.get(package)
            version = library.version() if library else metadata.version(package)
            found.append(f"{package} {version}")
    return ", ".join(found)


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def cell(who: Contender, both: Iterable[Outcome]) -> str:
    ran = (o for o in both if who in o.seconds or who in o.failures)
    return " / ".join(duration(o.time(who)) if who in o.seconds else "failed" for o in ran)


def _lead(table: Table, outcome: Outcome) -> str:
    peer = outcome.fastest_peer()
    return f"{outcome.ratio(peer, table.contenders[0]):.1f}" if peer else "no peer ran"


def failures(outcomes: Iterable[Outcome]) -> Iterable[str]:
    reasons = {who: why for outcome in outcomes for who, why in outcome.failures.items()}
    for who, why in reasons.items():
        yield f"- {who.name} cannot run: `{why}`"
    if reasons:
        yield ""


def section(table: Table, results: Results) -> Iterable[str]:
    columns = results[table]
    yield f"### {table.title}\n"
    yield row(table.sizes_are, *map(str, columns))
    yield "|---|" + "--:|" * len(columns)
    for who in table.contenders:
        cells = [cell(who, both) for both in columns.values()]
        if set(cells) != {"failed / failed"}:
            yield row(who.name, *cells)
    leads = (" / ".join(_lead(table, o) for o in both) for both in columns.values())
    yield row("**Fastest peer's time over mxkit's**", *leads) + "\n"
    yield from failures(o for both in columns.values() for o in both)


def summary(results: Results) -> Iterable[str]:
    yield "## In short\n"
    yield "The fastest peer's time over mxkit's, on one thread. Above 1, mxkit is faster.\n"
    yield row("Operator", "Least lead", "Rows or layout", "Greatest lead", "Rows or layout")
    yield "|---|--:|---|--:|---|"
    for table, columns in results.items():
        leads = [
            (one.ratio(peer, table.contenders[0]), size)
            for size, (one, *_) in columns.items()
            if (peer := one.fastest_peer())
        ]
        ends = (pick(leads, key=lambda lead: lead[0]) for pick in (min, max) if leads)
        yield row(table.title, *(f"{lead:.1f} | {size}" for lead, size in ends))
    yield ""


def page(results: Results, beside: Mapping[str, float], threads: int, rounds: int) -> str:
    lines = [
        INTRODUCTION.format(
            columns=COLUMNS,
            rounds=rounds,
            threads=threads,
            machine=machine(),
            versions=versions(results),
        ),
        *summary(results),
    ]
    for family in mx, norm, indexing, training:
        lines.append(family.HEADING)
        for table in family.TABLES:
            lines += section(table, results)
    share = results[mx.MXFP8][1][0].ratio(mx.INTO_OUT, mx.CAST)
    lines += [
        "## Inside a PyTorch program\n",
        f"- One row to MXFP8 with `out=` takes {share:.0%} of the time of"
        " `x.to(torch.float8_e4m3fn)`.",
        f"- 512 rows on {threads} threads take {duration(beside['alone'])} alone, and"
        f" {duration(beside['alternating'])} when alternating with matrix products.\n",
    ]
    return "\n".join(lines)
