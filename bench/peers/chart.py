"""The largest size on one thread, as bars."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.peers import mx, norm
from bench.peers.contender import COLUMNS
from bench.peers.report import Results, duration, machine

TABLES = (*mx.TABLES, norm.RMS_TO_MXFP8)


def draw(results: Results, path: Path) -> None:
    rows = max(results[TABLES[0]])
    figure = Figure(figsize=(8, 5.2), layout="constrained", facecolor="white")  # for dark pages too
    figure.supxlabel(f"{rows} x {COLUMNS} on one thread; shorter is better. {machine()}", size=9)
    for axes, table in zip(figure.subplots(len(TABLES)), TABLES, strict=True):
        outcome, ours = results[table][rows][0], table.contenders[0]
        shown = sorted((w for w in outcome.seconds if w.is_peer or w is ours), key=outcome.time)
        times = [outcome.time(who) for who in shown]
        colours = ["#d9480f" if who is ours else "#adb5bd" for who in shown]
        bars = axes.barh([who.name for who in shown], times, color=colours)
        axes.bar_label(bars, [duration(time) for time in times], padding=4)
        axes.set_title(table.title, loc="left", weight="bold", size=11)
        axes.set(xlim=(0, 1.15 * max(times)), xticks=[])
        axes.invert_yaxis()
        axes.tick_params(left=False)
        axes.spines[:].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mxkit"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
