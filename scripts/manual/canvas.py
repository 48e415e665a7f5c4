"""Cells, arrows and words, as SVG."""

from collections.abc import Iterable
from html import escape

# Dark ink on pale fills, on a sheet of its own, reads the same on a light page and a dark one.
SHEET, INK, FAINT, BLANK = "#fbfbf9", "#1c2128", "#59636e", "#e9ebee"
FILLS = "#b9dcfa", "#ffd9a0", "#bfe8c3", "#f8c4d4", "#d9ccf7", "#f5ee9e", "#b5ebe6", "#e3cdb8"
SANS, MONO = "Helvetica,Arial,sans-serif", "Menlo,Consolas,'DejaVu Sans Mono',monospace"
ROW = 26


class Canvas:
    def __init__(self, title: str, width: int, height: int) -> None:
        self.parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" font-family="{SANS}" font-size="14" '
            f'fill="{INK}">',
            f"<title>{escape(title)}</title>",
            '<marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" '
            f'orient="auto"><path d="M0 0L8 4L0 8z" fill="{FAINT}"/></marker>',
            f'<rect width="{width}" height="{height}" rx="8" fill="{SHEET}"/>',
        ]

    def words(self, x: float, y: float, text: str, anchor: str = "start", style: str = "") -> None:
        """`y` is the top of a row, as for a cell."""
        place = f'x="{x:g}" y="{y + 18:g}" text-anchor="{anchor}"'
        self.parts.append(f"<text {place} {style}>{escape(text)}</text>")

    def heading(self, x: float, y: float, text: str) -> None:
        self.words(x, y, text, style='font-weight="bold"')

    def note(self, x: float, y: float, text: str, anchor: str = "start") -> None:
        self.words(x, y, text, anchor, f'font-size="13" fill="{FAINT}"')

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, dashed: bool = False
    ) -> None:
        dashes = ' stroke-dasharray="3 3" fill-opacity="0.45"' if dashed else ""
        self.parts.append(
            f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{fill}" '
            f'stroke="{FAINT}"{dashes}/>'
        )

    def cell(
        self, x: float, y: float, width: float, text: str, fill: str, dashed: bool = False
    ) -> None:
        self.box(x, y, width, ROW, fill, dashed)
        self.words(x + width / 2, y, text, "middle", f'font-family="{MONO}" font-size="13"')

    def row(
        self, x: float, y: float, width: float, label: str, cells: Iterable[tuple[str, str]]
    ) -> None:
        """Texts and their fills, with a label to their left."""
        self.words(x - 10, y, label, "end")
        for i, (text, fill) in enumerate(cells):
            self.cell(x + i * width, y, width, text, fill)

    def arrow(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self.parts.append(
            f'<path d="M{x1:g} {y1:g}L{x2:g} {y2:g}" stroke="{FAINT}" stroke-width="1.4" '
            'marker-end="url(#tip)"/>'
        )

    def svg(self) -> str:
        return "\n".join([*self.parts, "</svg>\n"])
