"""The largest size on one thread, as bars."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.peers.measure import COLUMNS, OURS
from bench.peers.report import FORMATS, Results, duration, machine


def draw(results: Results, path: Path) -> None:
    rows = max(rows for _, rows in results)
    figure = Figure(figsize=(8, 3.8), layout="constrained", facecolor="white")  # for dark pages too
    figure.supxlabel(f"{rows} x {COLUMNS} on one thread; shorter is better. {machine()}", size=9)
    for axes, (format, title) in zip(figure.subplots(len(FORMATS)), FORMATS.items(), strict=True):
        outcome = results[format, rows][0]
        shown = sorted((w for w in outcome.seconds if w.is_peer or w is OURS), key=outcome.time)
        times = [outcome.time(who) for who in shown]
        colours = ["#d9480f" if who is OURS else "#adb5bd" for who in shown]
        bars = axes.barh([who.name for who in shown], times, color=colours)
        axes.bar_label(bars, [duration(time) for time in times], padding=4)
        axes.set_title(f"bf16 to {title}", loc="left", weight="bold", size=11)
        axes.set(xlim=(0, 1.15 * max(times)), xticks=[])
        axes.invert_yaxis()
        axes.tick_params(left=False)
        axes.spines[:].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mxkit"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
