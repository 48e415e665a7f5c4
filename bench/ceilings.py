"""Runs the kernels' own benchmarks, and writes docs/ceilings.md and its chart."""

import argparse
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .peers.report import machine

LARGE = "16384 × 4096"  # noqa: RUF001
SIZES = "1x4096", "512x4096", "16384x4096"
WIDTHS = "8192x4096 81920x4096 11651x2880 58254x576 4680x7169 262144x128 419430x80 4194304x8"
INDEXED, SHARE, TIME = "^(put|take)", "share of the ceiling", "µs"
FAMILIES = {
    "Quantising": r"^(bf16|f16|f32) to",
    "Dequantising": r"^(e4m3|e2m1|nvfp4) to",
    "Fake quantisation": "^fake",
    "Norms and their backward pass": "^(rms|layer)_norm",
    "SwiGLU": "^swiglu",
    "Dense broadcast copies": "^broadcast",
}
FEW = "^(bf16 to e4m3(, axis 0)?|e4m3 to bf16|rms_norm bf16( to mxfp8)?)$"
GAINERS = (
    "^(bf16 to (e4m3|e2m1|nvfp4)(, (mse|transposed))?|f16 to e.m.|(rms|layer)_norm bf16( to mxfp8)?"
    "|put (assign|add|mean)(, bf16)?|take)$"
)
CHARTED = {
    "bf16 to e4m3": "bf16 to MXFP8",
    "bf16 to e2m1": "bf16 to MXFP4",
    "bf16 to nvfp4": "bf16 to NVFP4",
    "bf16 to e4m3, both axes": "bf16 to MXFP8, both axes",
    "e2m1 to bf16": "MXFP4 to bf16",
    "fake mxfp4": "fake MXFP4",
    "rms_norm bf16": "add + RMSNorm",
    "rms_norm bf16 to mxfp8": "add + RMSNorm + MXFP8",
    "rms_norm_grad bf16": "RMSNorm, backward",
    "swiglu bf16": "SwiGLU",
    "swiglu bf16 to mxfp8": "SwiGLU + MXFP8",
}

INTRODUCTION = """\
# Every kernel against its ceiling

`make bench-ceilings` writes this page. [Performance](performance.md) has the summary, the method,
and what each row does. A cell `a / b` is one thread / two.
The machine: {machine}.
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("release", help="the libmxkit.so of 0.1.0")
parser.add_argument("--into", type=Path, default=Path("docs"))
options = parser.parse_args()
BEST = machine().split()[-2]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def tables(text: str) -> list[str]:
    return re.findall(r"(?m)(?:^\|.*\n)+", text)


def bench(cases: str, shapes: Iterable[str], *flags: str, tiers: str = BEST) -> list[str]:
    sizes = [f"--shape={shape}" for shape in shapes]
    chosen = f"--case={cases}", f"--tier=^({tiers})$", "--rounds=3"
    return tables(output("mxkit-bench", *chosen, *sizes, *flags))


def section(title: str, found: list[str], *kinds: str) -> str:
    kept = [table for kind in kinds for table in found if kind in table.partition("\n")[0]]
    return "\n".join([f"## {title}\n", *kept])


def shares(found: list[str], tier: str) -> dict[str, list[int]]:
    """At the large size, on one thread and on all."""
    rows = (
        line.split("|")
        for table in found
        if f"{tier}: {SHARE}" in table
        for line in table.splitlines()[2:]
    )
    return {row[1].strip(): list(map(int, re.findall(r"\d+", row[-2]))) for row in rows}


def draw(measured: dict[str, list[int]], path: Path) -> None:
    figure = Figure(figsize=(8, 5.2), layout="constrained", facecolor="white")  # for dark pages too
    figure.supxlabel(f"Share of the speed of memory, for {LARGE}. {machine()}", size=9)
    axes = figure.subplots()
    for i, (label, colour) in enumerate([("one thread", "#d9480f"), ("two threads", "#adb5bd")]):
        places = [row + 0.4 * i - 0.2 for row in range(len(CHARTED))]
        bars = axes.barh(
            places, [measured[case][i] for case in CHARTED], 0.4, color=colour, label=label
        )
        axes.bar_label(bars, fmt="%d%%", padding=4, size=9)
    axes.set_yticks(range(len(CHARTED)), CHARTED.values())
    axes.set(xlim=(0, 115), xticks=[], ylim=(len(CHARTED) - 0.4, -0.6))
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mxkit"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


families = {title: bench(cases, SIZES, tiers=f"avx2|{BEST}") for title, cases in FAMILIES.items()}
gains = bench(GAINERS, ["16384x4096"], "--threads=1", f"--against={options.release}")
page = [
    INTRODUCTION.format(machine=machine()),
    *(section(title, found, SHARE, f"{BEST}: {TIME}") for title, found in families.items()),
    section("Scatter and gather", bench(INDEXED, [], "--rounds=1"), SHARE, TIME),
    section("Widths and sizes", bench(FEW, WIDTHS.split()), SHARE),
    section("After idling", bench(FEW, ["64x4096", "2048x4096"], "--idle"), TIME),
    section("Gains over 0.1.0", gains, "gain"),
    section("Ways of calling", tables(output("mxkit-bench-calls")), ""),
    section("The matrix product", tables(output("mxkit-bench-matmul", "--shape=4096x4096")), ""),
]
(options.into / "ceilings.md").write_text("\n".join(page), encoding="utf-8")
draw(
    shares([table for found in families.values() for table in found], BEST),
    options.into / "ceilings.svg",
)
