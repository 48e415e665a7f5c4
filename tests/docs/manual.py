"""Reads the manual's pages, and runs their examples."""

import os
import re
import subprocess
import sys

from scripts.manual import ROOT
from scripts.manual.registry import BUILD

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


def name_of(page):
    return str(page.relative_to(ROOT))


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def blocks(page, language):
    return [code for tag, code in FENCE.findall(read(page)) if tag == language]


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def tables(text):
    """Each as its head and its rows."""
    for found in re.findall(r"(?:^\|.*\n)+", text, re.M):
        head, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in found.splitlines()
        )
        yield head, rows


def needs_frameworks(code):
    """Or a model from the hub, which the frameworks' environment fetches."""
    return bool(re.search(r"^import (torch|paddle|transformers)|mxkit\.convert\(", code, re.M))


def output_of(*command, folder=BUILD):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def promised_by(code):
    """A comment after a print is what it must print."""
    return re.findall(r"^ *printf?\(.* (?:#|//) (.*)", code, re.M)


def run_python(code, folder=BUILD):
    assert output_of(sys.executable, "-c", code, folder=folder) == promised_by(code)


def run_c(code, folder):
    """Without a main, it is only compiled."""
    (folder / "example.c").write_text(code, encoding="utf-8")
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    runs = "int main" in code
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lmxkit"] if runs else ["-c"]
    output_of(
        os.environ.get("CC", "cc"), *flags, "example.c", "-o", "example", *link, folder=folder
    )
    if runs:
        assert output_of(folder / "example") == promised_by(code)
