"""Links, versions, translations and figures."""

import itertools
import re
from xml.etree import ElementTree

import pytest

import mxkit
from manual import PAGES, ROOT, blocks, name_of, prose, read, spans, tables
from scripts.manual import figures

TRANSLATED = {ROOT / "README.md": ROOT / "README.zh.md"} | {
    page: ROOT / "docs/zh" / page.name for page in sorted(ROOT.glob("docs/operators/*.md"))
}


def links(page):
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for path, anchor in links(page):
        assert path.is_file()
        assert not anchor or anchor in anchors(path)


def test_each_page_and_figure_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert {*PAGES, *ROOT.glob("docs/**/*.svg")} <= linked


def test_each_name_from_c_is_real():
    sources = *ROOT.glob("[is][nr]c*/**/*.[ch]"), ROOT / "convert/convert.h"
    real = set(re.findall(r"\w+", "".join(map(read, sources))))
    for page in PAGES:
        named = set(re.findall(r"\b(?:mxk_[a-z0-9_]+|MXK_[A-Z0-9_]+)\b", read(page)))
        assert named <= real, page


def test_the_version():
    stated = {v for page in PAGES for v in re.findall(r"mxkit (\d+\.\d+\.\d+)", read(page))}
    assert stated == {mxkit.__version__}


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("PyTorch", "torch"),
        ("Paddle", "paddlepaddle"),
        ("transformers", "transformers"),
        ("compressed-tensors", "compressed-tensors"),
    ],
)
def test_a_frameworks_version_is_the_one_that_is_tested(name, package):
    pinned = re.search(rf"^{package}~=(\S+)", read("python/requirements/oracles.txt"), re.M)[1]
    text = " ".join(" ".join(map(read, PAGES)).split())
    stated = re.findall(rf"{name} (\d+\.\d+(?:\.\d+)?)\b(?! or newer)", text)
    assert stated
    assert all(f"{pinned}.".startswith(f"{version}.") for version in stated)


@pytest.mark.parametrize("english", TRANSLATED, ids=name_of)
def test_both_languages_say_the_same(english):
    original = {chinese: page for page, chinese in TRANSLATED.items()}

    def facts(page):
        code = "".join(code for tag in ("python", "c", "sh") for code in blocks(page, tag))
        text = re.sub(r"\]\(.*?\)", "", prose(page))
        return {
            "names": set(spans(text)),
            "numbers": set(re.findall(r"\d+(?:\.\d+)?%|\d+\.\d+|\d{2,}", text)),
            "links": {original.get(path, path) for path, _ in links(page)},
            "sections": len(anchors(page)),
            "rows": [len(rows) for _, rows in tables(text)],
            "code": re.sub(r"# .*|/\*.*?\*/", "", code).split(),
        }

    assert facts(TRANSLATED[english]) == facts(english)


def test_the_figures_are_those_that_make_docs_update_draws():
    assert figures.draw_all() == {path.name: read(path) for path in ROOT.glob("docs/figures/*")}


def test_broadcasting_is_drawn_to_repeat_data_and_invent_none():
    parts = list(ElementTree.parse(ROOT / "docs/figures/broadcasting.svg").getroot())
    before, solid, dashed = [], [], []
    for box, label in itertools.pairwise(parts):
        if box.get("stroke") and box.tag.endswith("rect"):
            side = before if float(box.get("x")) < 500 else solid
            (dashed if box.get("stroke-dasharray") else side).append(label.text)
    assert len(set(before)) == len(before) == 4 * 1 * 3 + 2 * 3 + 4 * 2 * 1
    assert sorted(solid) == sorted(before)
    assert set(dashed) <= set(before)
    assert len(solid + dashed) == 3 * (4 * 2 * 3)
