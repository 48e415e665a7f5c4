"""The manual's figures. Each result in them is one that the library gave."""

import string
from typing import Any

import numpy as np

import mxkit
from scripts.manual.canvas import BLANK, FILLS, ROW, Canvas


def _numbers(values: Any, fill: str) -> list[tuple[str, str]]:
    return [(f"{value:.3g}", fill) for value in np.ravel(values).tolist()]


def _hex(codes: Any, fill: str) -> list[tuple[str, str]]:
    return [(f"0x{code:02X}", fill) for code in np.ravel(codes).tolist()]


def broadcasting() -> Canvas:
    shapes = {"a": (4, 1, 3), "b": (2, 3), "c": (4, 2, 1)}
    tensors = [np.arange(np.prod(shape)).reshape(shape) for shape in shapes.values()]
    canvas = Canvas("Broadcasting three tensors to [4, 2, 3]", 980, 360)
    size = 32

    def draw(left: int, top: int, name: str, array: Any, fill: str) -> None:
        seen = set()
        for (plane, row, column), value in np.ndenumerate(array.reshape(-1, *array.shape[-2:])):
            x = left + (plane * 3.3 + column) * size
            canvas.cell(x, top + row * ROW, size, f"{name}{value}", fill, dashed=value in seen)
            seen.add(value)

    views = mxkit.broadcast_tensors(tensors)
    for i, (name, tensor, view) in enumerate(zip(shapes, tensors, views, strict=True)):
        top = 14 + 102 * i
        strides = [stride // view.itemsize for stride in view.strides]
        canvas.heading(24, top, f"{name} {list(tensor.shape)}")
        canvas.heading(540, top, f"{list(view.shape)}, with strides {strides}")
        draw(24, top + 28, name, tensor, FILLS[i])
        canvas.arrow(462, top + 41, 516, top + 41)
        draw(540, top + 28, name, view, FILLS[i])
    canvas.note(24, 320, "A dashed cell is no new data: it is the solid cell of the same name.")
    return canvas


def put_along_axis() -> Canvas:
    arr, indices, values = np.array([10, 20, 30, 40]), np.array([2, 0, 2]), np.array([1, 2, 5])
    canvas = Canvas("put_along_axis with a duplicate index", 760, 400)
    size, left = 52, 124
    fills = [FILLS[i] if i in indices else BLANK for i in range(len(arr))]

    def row(x: float, y: int, label: str, array: Any, own: list[str]) -> None:
        canvas.row(x, y, size, label, zip((f"{v:g}" for v in array), own, strict=True))

    row(left, 20, "values", values, [fills[i] for i in indices])
    row(left, 20 + ROW, "indices", indices, [fills[i] for i in indices])
    for i, target in enumerate(indices):
        canvas.arrow(left + (i + 0.5) * size, 74, left + (target + 0.5) * size, 118)
    row(left, 120, "arr", arr, fills)
    canvas.note(352, 33, "Two updates reach element 2, in this order.")
    canvas.note(352, 120, "No update reaches a grey element, so it stays.")

    for x, include_self in (left, True), (490, False):
        canvas.heading(x, 172, f"include_self={include_self}")
        reduce: Any
        for i, reduce in enumerate(("assign", "add", "mul", "mean", "amin", "amax")):
            result = mxkit.put_along_axis(arr * 1.0, indices, values * 1.0, 0, reduce, include_self)
            row(x, 200 + 31 * i, reduce, result, fills)
    return canvas


def mx_block() -> Canvas:
    x = np.zeros(32, np.float32)
    x[:8] = 13, -5, 1.2, 0.4, 7, -2.9, 9, -0.7
    q = mxkit.mx_quantize(x, "e2m1")
    byte = int(q.scales[0])
    scale = 2.0 ** (byte - 127)
    codes = np.stack([q.data & 15, q.data >> 4], axis=1).ravel()
    decoded = mxkit.mx_dequantize(q)

    canvas = Canvas("An MXFP4 block, from values to bytes", 860, 356)
    size, left = 54, 150
    canvas.heading(left, 12, "The first 8 of a block's 32 elements, as e2m1")
    steps = (
        ("x", _numbers(x[:8], FILLS[0]), f"the largest magnitude is {np.abs(x).max():g}"),
        (
            "x / scale",
            _numbers(x[:8] / scale, BLANK),
            f"scale = {scale:g}, stored as the byte {byte}",
        ),
        ("rounded", _numbers(decoded[:8] / scale, BLANK), "to 0, 0.5, 1, 1.5, 2, 3, 4 or 6"),
        ("codes", [(f"{n:04b}", FILLS[1]) for n in codes[:8]], "sign, exponent, mantissa"),
        ("data", _hex(q.data[:4], FILLS[2]), "the first of a pair is the low nibble"),
        ("mx_dequantize", _numbers(decoded[:8], FILLS[0]), "each code's value times the scale"),
    )
    for i, (label, cells, note) in enumerate(steps):
        top = 46 + 52 * i
        canvas.row(left, top, size * 8 / len(cells), label, cells)
        canvas.note(left + 8 * size + 16, top, note)
        if i:
            canvas.arrow(left + 4 * size, top - ROW + 3, left + 4 * size, top - 3)
    return canvas


def scale_layouts() -> Canvas:
    """Each block has a scale of its own, so each byte shows where it came from."""
    rows, blocks = 3, 3
    x = np.repeat(2.0 ** np.arange(rows * blocks), 32).reshape(rows, -1).astype(np.float32)
    plain = mxkit.mx_quantize(x, "e4m3").scales
    cells = {0: ("0", BLANK)} | {
        byte: (f"{string.ascii_uppercase[row]}{block}", FILLS[row])
        for (row, block), byte in np.ndenumerate(plain)
    }
    canvas = Canvas("The three scale layouts", 720, 448)
    canvas.heading(24, 12, f"x {list(x.shape)}: rows A to C, each of {blocks} blocks")
    for row, own in enumerate(plain):
        canvas.row(100, 42 + ROW * row, 120, "", (cells[byte] for byte in own))

    top = 134
    layout: Any
    for layout in "plain", "paired", "swizzled":
        scales = mxkit.mx_quantize(x, "e4m3", scale_layout=layout).scales
        canvas.heading(24, top, f"{layout} {list(scales.shape)}")
        flat, end = scales.ravel(), 16 * rows
        for at in range(0, min(flat.size, end), 16):
            top += ROW
            canvas.row(100, top + 4, 37, f"byte {at}", (cells[b] for b in flat[at : at + 16]))
        top += 44
    canvas.note(
        100,
        top - 8,
        f"The other {flat.size - end} bytes are padding too: a tile has 128 rows by 4 blocks.",
    )
    canvas.note(100, top + 12, "Rows 32, 64 and 96 would fill bytes 4, 8 and 12 on.")
    return canvas


def fused_norm() -> Canvas:
    x, residual = np.array([[1, 0, 2, 3], [0, 1, 1, 2]], np.float32)
    weight = np.array([3, 6, 3, 0.6], np.float32)
    r = mxkit.rms_norm(x, weight, residual=residual, stats=True)
    q = mxkit.rms_norm(x, weight, residual=residual, quant=mxkit.Mx("e4m3")).out

    canvas = Canvas("The data flow of a fused RMSNorm", 900, 330)
    size, read, cached, written = 44, 84, 362, 690
    canvas.box(292, 44, 292, 270, "none", dashed=True)
    for left, title in (read, "Read once"), (cached, "In cache"), (written, "Written once"):
        canvas.heading(left, 12, title)
    for top, label, values in (58, "x", x), (90, "residual", residual), (212, "weight", weight):
        canvas.row(read, top, size, label, _numbers(values, FILLS[0]))
        canvas.arrow(
            read + 4 * size + 4, top + 13, cached - 28, 225 if top > 100 else 81 + top / 12
        )
    canvas.row(cached, 74, size, "h", _numbers(r.residual, BLANK))
    canvas.row(cached, 143, 4 * size, "inv_std", _numbers(r.inv_std, BLANK))
    canvas.row(cached, 212, size, "y", _numbers(r.out, BLANK))
    for top, step in (100, "1 / √(mean(h²) + eps)"), (169, "h · inv_std · weight"):
        canvas.arrow(cached + 22, top + 4, cached + 22, top + 39)
        canvas.note(cached + 34, top + 8, step)
    canvas.note(cached, 48, "x + residual")
    canvas.note(cached, 266, 'then quant=Mx("e4m3")')
    for start, top, label, cells in (
        (87, 74, "residual", _numbers(r.residual, FILLS[2])),
        (225, 212, "out.data", _hex(q.data, FILLS[2])),
        (231, 266, "out.scales", _numbers(q.scales, FILLS[2])),
    ):
        canvas.arrow(cached + 4 * size + 4, start, written - 92, top + 13)
        canvas.row(written, top, size, label, cells)
    return canvas


def draw_all() -> dict[str, str]:
    each = broadcasting, put_along_axis, mx_block, scale_layouts, fused_norm
    return {f"{draw.__name__}.svg": draw().svg() for draw in each}
