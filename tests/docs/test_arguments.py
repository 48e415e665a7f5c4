"""A table's head names functions and initialisers, and its columns hold just their arguments."""

import ast
import inspect
import re
import typing

import pytest

import mxkit
from manual import ROOT, name_of, prose, read, run_c, spans, tables
from scripts.manual import registry
from scripts.manual.support import PAGES

HEADERS = re.sub(r"/\*.*?\*/", "", "".join(map(read, ROOT.glob("include/mxkit/*.h"))), flags=re.S)
REQUIRED = inspect.Parameter.empty


def columns(prefixes, pages=PAGES):
    """The page, the head's names, and each row's arguments with its meaning."""
    return [
        pytest.param(spans(title), [(spans(row[i]), row[-1]) for row in rows], id=name_of(page))
        for page in pages
        for head, rows in tables(prose(page))
        for i, title in enumerate(head)
        if title.startswith(prefixes)
    ]


def keywords(rows):
    pairs = [argument.partition("=") for arguments, _ in rows for argument in arguments]
    return {name: ast.literal_eval(value) if value else REQUIRED for name, _, value in pairs}


@pytest.mark.parametrize(("names", "rows"), columns("`mxkit."))
def test_python(names, rows):
    parameters = inspect.signature(getattr(mxkit, names[0].removeprefix("mxkit."))).parameters
    assert keywords(rows) == {name: each.default for name, each in parameters.items()}
    for arguments, meaning in rows:
        if len(arguments) == 1:
            kind = parameters[arguments[0].partition("=")[0]].annotation
            if typing.get_origin(kind) is typing.Literal:
                assert set(typing.get_args(kind)) <= set(spans(meaning))


def declared(text):
    return re.findall(r"(\w+)\s*(?:[,;]|$)", text)


@pytest.mark.parametrize(("names", "rows"), columns(("`mxk_", "`MXK_")))
def test_c(names, rows, tmp_path):
    shown = [argument for arguments, _ in rows for argument in arguments]
    real = []
    for name in names:
        if name.startswith("mxk_"):
            real += declared(re.search(rf"\b{name}\((.*?)\)", HEADERS, re.S)[1])
            continue
        struct = re.search(rf"define {name.split('(')[0]}\b.*?sizeof\((\w+)\)", HEADERS, re.S)[1]
        fields = declared(re.search(rf"struct {struct} {{(.*?)}}", HEADERS, re.S)[1])
        real += [f".{field}" for field in fields if field != "size"]
        checks = "".join(f"assert(p{s.replace('=', '==')});" for s in shown if "=" in s)
        program = f"int main(void) {{ const {struct} p = {name}; {checks} }}"
        run_c(f"#include <assert.h>\n#include <mxkit/mxkit.h>\n{program}\n", tmp_path)
    assert sorted(argument.split()[0] for argument in shown) == sorted(real)


@pytest.mark.parametrize(("names", "rows"), columns('`"'))
def test_by_name(names, rows):
    def default(slot):
        value, optional = slot.default.value, slot.flags[0]
        if slot.default.type == registry.STRING:
            return value.string.decode()
        numbers = {registry.INT: value.integer, registry.FLOAT: value.real}
        return numbers.get(slot.default.type, None if optional else REQUIRED)

    slots = registry.SLOTS[ast.literal_eval(names[0])]
    assert keywords(rows) == {name: default(slot) for name, slot in slots.items()}


@pytest.mark.parametrize("folder", ["operators", "zh"])
def test_every_operator_has_a_table(folder):
    pages = [page for page in PAGES if page.parent.name == folder]
    shown = {name for column in columns("`", pages) for name in column.values[0]}
    settings = {"compat", "NormResult", "load_plugin", "get_num_threads", "set_num_threads"}
    others = settings | {"convert"}  # which is no operator, and has a guide of its own
    python = {f"mxkit.{name}" for name in mxkit.__all__ if name not in others and name[0] != "_"}
    own_ops = {op for op in registry.SLOTS if "." not in op}
    c = {f"mxk_{op}" if f"mxk_{op}(" in HEADERS else f'"{op}"' for op in own_ops}
    assert python | c <= shown


def test_each_error_is_real_and_has_one_exception():
    def listed(page):
        found = (rows for head, rows in tables(prose(page)) if head[:2] == ["C", "Python"])
        return {(spans(row[0])[0], spans(row[1])[0]) for row in next(found)}

    binding = read("python/native/call.c")
    raised = dict(re.findall(r"case (MXK_ERROR_\w+): return RAISE\((\w+)", binding))
    real = {(s, raised.get(s, "ValueError")) for s in re.findall(r"(MXK_ERROR_\w+) =", HEADERS)}
    assert listed("docs/errors.md") == real
    for page in PAGES:
        assert listed(page) <= real, page
