"""Each example runs, and prints what it says. tests/oracles runs those that need a framework."""

import re

import pytest

from manual import PAGES, blocks, name_of, needs_frameworks, output_of, read, run_c, run_python

HEADERS = "#include <mxkit/mxkit.h>\n#include <stdio.h>\n#include <stdlib.h>\n"


def python_of(page):
    return "".join(code for code in blocks(page, "python") if not needs_frameworks(code))


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)], ids=name_of)
def test_python(page):
    run_python(python_of(page))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "c")], ids=name_of)
def test_c(page, tmp_path):
    """A block with an #include is a file. A page's others make one function."""
    statements = ""
    for code in blocks(page, "c"):
        if "#include" in code:
            run_c(code, tmp_path)
        else:
            statements += code
    if statements:
        run_c(f"{HEADERS}int main(void) {{\n{statements}}}\n", tmp_path)


def test_each_make_target_is_real_and_documented():
    real = set(re.search(r"\.PHONY:((?:.*\\\n)*.*)", read("Makefile"))[1].split())
    shown = {
        target
        for page in PAGES
        for target in re.findall(r"(?:`|^)make ([a-z][a-z-]+)(?=`|$|  | [A-Z])", read(page), re.M)
    }
    assert shown <= real
    assert set(re.findall(r"^make (\S+)", read(".ci/run"), re.M)) <= shown


def test_the_commands_flags_are_those_of_its_help():
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) - {"--help", "--version"}

    real = flags(" ".join(output_of("./mxkit", "--help")))
    assert flags(read("docs/command-line.md")) == real
    for page in PAGES:
        for line in re.findall(r"\bmxkit (?:quantize|dequantize|info) [^`\n]*", read(page)):
            assert flags(line) <= real, page
