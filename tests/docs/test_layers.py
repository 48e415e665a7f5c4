"""Includes point down the table of layers in docs/architecture.md."""

import re

from manual import ROOT, prose, read, spans, tables

_, ROWS = next(tables(prose("docs/architecture.md")))
LAYERS = [folder for row in ROWS for folder in spans(row[0])]
BACK_ENDS = "src/cpu/", "src/cuda/"


def layer_of(path):
    name = str(path.relative_to(ROOT))
    return max((layer for layer in LAYERS if name.startswith(layer)), key=len)


def test_includes_point_down():
    edges = set()
    for folder in "cli", "convert", "include", "integrations", "python/native", "src":
        for path in (ROOT / folder).rglob("*.[ch]*"):
            for name in re.findall(r'^#include "(.*)"', read(path), re.M):
                for root in ROOT / "src", ROOT / "convert":
                    if (root / name).exists():
                        edges.add((layer_of(path), layer_of(root / name)))
    assert {("src/ops/", "src/core/"), ("convert/run/", "convert/plan/")} <= edges
    for user, used in edges:
        # Micro-kernels fill in the table that their drivers declare.
        if not (user.startswith("src/cpu/") and used == "src/cpu/"):
            assert LAYERS.index(user) <= LAYERS.index(used), (user, used)
        for back_end in BACK_ENDS:
            if used.startswith(back_end) and user.startswith("src/"):
                assert user.startswith((back_end, "src/builtins.c")), (user, used)
