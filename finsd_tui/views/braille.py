"""A grid of cells to draw on, two by four dots each."""

from itertools import groupby

from rich.text import Span, Text

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_BLANK = 0x2800


class Canvas:
    """Dots count from the top left. A glyph covers the dots of its cell, and they cover the backdrop."""

    def __init__(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        self._bits = [[0] * columns for _ in range(rows)]
        self._styles = [[""] * columns for _ in range(rows)]
        self._glyphs: dict[tuple[int, int], tuple[str, str]] = {}
        self._backdrop = [[" "] * columns for _ in range(rows)]

    def line(self, start: tuple[int, int], end: tuple[int, int], style: str) -> None:
        (x0, y0), (x1, y1) = start, end
        steps = max(abs(x1 - x0), abs(y1 - y0), 1)
        for step in range(steps + 1):
            x, y = x0 + round((x1 - x0) * step / steps), y0 + round((y1 - y0) * step / steps)
            self._bits[y >> 2][x >> 1] |= _DOTS[x & 1][y & 3]
            self._styles[y >> 2][x >> 1] = style

    def glyph(self, x: int, y: int, glyph: str, style: str) -> None:
        self._glyphs[y >> 2, x >> 1] = glyph, style

    def across(self, y: int) -> None:
        self._backdrop[y >> 2] = ["┄"] * self.columns

    def down(self, x: int) -> None:
        for row in self._backdrop:
            row[x >> 1] = "│"

    def row(self, row: int) -> Text:
        cells = [
            self._glyphs.get((row, column)) or ((chr(_BLANK + bits), style) if bits else (behind, "dim"))
            for column, (bits, style, behind) in enumerate(
                zip(self._bits[row], self._styles[row], self._backdrop[row], strict=True)
            )
        ]
        spans, start = [], 0
        for style, stretch in groupby(style for _, style in cells):
            spans.append(Span(start, start := start + len(list(stretch)), style))
        return Text("".join(glyph for glyph, _ in cells), spans=spans)
