"""The support tables of the operator pages, from the registry."""

import re
from collections.abc import Iterator
from pathlib import Path

from scripts.manual import ROOT, registry
from scripts.manual.registry import DEVICES, DTYPES, MAX_RANK, SLOTS, WHOLE_BYTES
from scripts.manual.samples import sample

PAGES = sorted([*ROOT.glob("docs/operators/*.md"), *ROOT.glob("docs/zh/*.md")])
BLOCK = re.compile(r"(<!-- support of (\w+), from make docs-update -->\n).*?(<!-- end -->)", re.S)

CHINESE = {
    "Tensor": "张量",
    "Dtypes": "数据类型",
    "Non-contiguous": "非连续",
    "Call": "调用方式",
    "Dtypes of the values": "计算数据类型",
    "Ranks": "维数",
    "any": "任意",
    "any of whole bytes": "任意整字节类型",
    "to assign": "赋值",
    "to reduce": "归约",
    "yes": "支持",
    "no": "不支持",
    "Anything else is refused. These tables are those of mxkit {}.": (
        "表中未列出的情况一律报错。以上为 mxkit {} 的支持范围。"
    ),
}
CALLS: dict[str, dict[str, str]] = {
    "any": {},
    "to assign": {"reduce": "assign"},
    "to reduce": {"reduce": "add"},
}


def _listed(dtypes: list[str]) -> str:
    return "any of whole bytes" if dtypes == WHOLE_BYTES else ", ".join(dtypes)


def _tensor_rows(op: str) -> Iterator[list[str]]:
    yield ["Tensor", "Dtypes", "Non-contiguous"]
    for name, slot in SLOTS[op].items():
        for bits, answer in (
            (slot.strided_dtypes, "yes"),
            (slot.dtypes & ~slot.strided_dtypes, "no"),
        ):
            if bits:
                yield [f"`{name}`", _listed(registry.dtypes_in(bits)), answer]


def _kernel_rows(op: str) -> Iterator[list[str]]:
    yield ["Call", "Dtypes of the values", "Ranks", *DEVICES]
    keys = {(k.device, k.dtype) for k in registry.kernels() if k.op.decode() == op}
    served = [name for name, number in DTYPES.items() if any(number == key[1] for key in keys)]
    moved = [name for name in served if name.startswith("bits")]
    computed = [name for name in served if name not in moved]
    for call, own in ("to assign", moved), ("to reduce", computed):
        if not own:
            continue
        call = call if moved and computed else "any"
        ranks = [
            rank
            for rank in range(MAX_RANK + 1)
            if registry.infer(op, sample(op, own[0], rank, "CPU", **CALLS[call])) == 0
        ]
        answers = [
            "yes" if all((device, DTYPES[name]) in keys for name in own) else "no"
            for device in DEVICES.values()
        ]
        dtypes = WHOLE_BYTES if own is moved else own
        span = f"{ranks[0]}\N{EN DASH}{ranks[-1]}" if len(ranks) > 1 else str(ranks[0])
        yield [call, _listed(dtypes), span, *answers]


def _tables(op: str, words: dict[str, str]) -> str:
    text = ""
    for head, *body in _kernel_rows(op), _tensor_rows(op):
        rows = (head, ["---"] * len(head), *body)
        text += "\n" + "".join(f"| {' | '.join(words.get(c, c) for c in row)} |\n" for row in rows)
    closing = "Anything else is refused. These tables are those of mxkit {}."
    version = registry.library.mxk_version().decode()
    return f"{text}\n{words.get(closing, closing).format(version)}\n\n"


def renewed(page: Path) -> str:
    """The text that the page should have. The CUDA module must have been loaded."""
    words = CHINESE if page.parent.name == "zh" else {}
    text = page.read_text(encoding="utf-8")
    return BLOCK.sub(lambda found: found[1] + _tables(found[2], words) + found[3], text)
