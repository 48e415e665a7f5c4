"""Prints the tables of docs/converting.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from . import models, predictions

SCHEMES = {"mxfp4": "MXFP4A16", "mxfp8": "MXFP8A16", "nvfp4": "NVFP4A16"}
PEER = ["build/venv-llm-compressor/bin/python", Path(__file__).with_name("with_llm_compressor.py")]
ROUNDS, PEER_ROUNDS = 11, 3


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def run(command: list, out: Path) -> tuple[float, subprocess.CompletedProcess]:
    """Each command starts with no output in its way, and no writes pending."""
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    start = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, done


def quantize(model: Path, out: Path, format: str, *options: str) -> list:
    return ["mxkit", "quantize", model, out, "--format", format, *options]


def speed(work: Path) -> None:
    out = work / "out"
    heading("Model", "Format", "mxkit", "`cp`", "mxkit ÷ `cp`", "llm-compressor", "÷ mxkit")
    generated = models.generate(work / "timed", 4)
    for name, model in [("SmolLM2", models.pretrained()), ("Generated", generated)]:
        for format, scheme in SCHEMES.items():
            commands = quantize(model, out, format), ["cp", "-rL", model, out]
            rounds = [[run(command, out)[0] for command in commands] for _ in range(ROUNDS)]
            ours, copy = map(statistics.median, zip(*rounds, strict=True))
            printed = [run([*PEER, model, out, scheme], out)[1].stdout for _ in range(PEER_ROUNDS)]
            peer = statistics.median(float(text.split()[-1]) for text in printed)
            against = f"{copy:.3f} s", f"{ours / copy:.2f}", f"{peer:.1f} s", f"{peer / ours:.0f}"
            row(name, format, f"{ours:.3f} s", *against)


def memory(work: Path) -> None:
    out = work / "out"
    heading("Model", *SCHEMES)
    for scale in 1, 10:
        model = models.generate(work / f"times-{scale}", scale)
        size = sum(path.stat().st_size for path in model.iterdir())
        commands = [quantize(model, out, format) for format in SCHEMES]
        peaks = [int(run(["time", "--format=%M", *each], out)[1].stderr) for each in commands]
        row(f"{size / 1e9:.2f} GB", *(f"{peak / 1024:.1f} MiB" for peak in peaks))


def accuracy(work: Path) -> None:
    out, model = work / "out", models.pretrained()
    tokens = predictions.windows(model)
    before = predictions.predict(model, tokens)
    heading("Format", "Rule", "Size", "Weights' error", "Perplexity", "KL", "Same top token")
    size = (model / "model.safetensors").stat().st_size
    row(
        "bf16",
        "",
        f"{size / 1e6:.0f} MB",
        "",
        predictions.change(before, before, tokens)[0],
        "",
        "",
    )
    for format in SCHEMES:
        for rule in "compressed_tensors", "mse":
            command = quantize(model, out, format, "--scale-rule", rule, "--json")
            summary = json.loads(run(command, out)[1].stdout)
            change = predictions.change(before, predictions.predict(out, tokens), tokens)
            size, error = summary["output_bytes"], summary["error"]
            row(format, f"`{rule}`", f"{size / 1e6:.0f} MB", f"{error:.2%}", *change)


tables = {table.__name__: table for table in (speed, memory, accuracy)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=tables)
only = parser.parse_args().only
for table in [tables[only]] if only else tables.values():
    with tempfile.TemporaryDirectory(dir="build") as work:
        table(Path(work))
