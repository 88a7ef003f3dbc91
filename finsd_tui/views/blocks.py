"""Documents: blocks of text that lay themselves out for a width."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Protocol

from rich.console import Console
from rich.text import Text

from finsd_tui.views.text import cell, literal

_CONSOLE = Console()


class Block(Protocol):
    @property
    def plain(self) -> str: ...

    def lines(self, width: int) -> list[Text]: ...


@dataclass(frozen=True)
class Paragraph:
    body: Text = field(default_factory=Text)
    label: Text = field(default_factory=Text)
    """Hangs to the left of the body."""

    @property
    def plain(self) -> str:
        return self.label.plain + self.body.plain

    def lines(self, width: int) -> list[Text]:
        indent = self.label.cell_len
        room = max(width - indent, 8)
        fits = "\n" not in self.body.plain and self.body.cell_len <= room
        wrapped = [self.body] if fits else self.body.wrap(_CONSOLE, room)
        return [
            Text.assemble(" " * indent if number else self.label, line) for number, line in enumerate(wrapped)
        ]


@dataclass(frozen=True)
class Heading:
    plain: str

    def lines(self, width: int) -> list[Text]:
        title = literal(self.plain, "bold")
        return [Text.assemble(("── ", "dim"), title, (" " + "─" * (width - title.cell_len - 4), "dim"))]


@dataclass(frozen=True)
class SideBySide:
    left: Paragraph
    right: Paragraph

    @property
    def plain(self) -> str:
        return f"{self.left.plain}\n{self.right.plain}"

    def lines(self, width: int) -> list[Text]:
        half = (width - 3) // 2
        pairs = zip_longest(self.left.lines(half), self.right.lines(half), fillvalue=Text())
        return [Text.assemble(cell(left, half), (" │ ", "dim"), right) for left, right in pairs]


def labelled(label: str, body: Text | str, width: int = 10) -> Paragraph:
    return Paragraph(literal(body) if isinstance(body, str) else body, Text(label.ljust(width), "dim"))


def table(header: Iterable[str], rows: Iterable[Iterable[Text | str]], left: int = 1) -> list[Block]:
    """Columns as wide as they need. The first `left` are flush left, and the others flush right."""
    grid = [[literal(title, "dim") for title in header]]
    grid += [[literal(value) if isinstance(value, str) else value for value in row] for row in rows]
    widths = [max(value.cell_len for value in column) for column in zip(*grid, strict=True)]
    return [
        Paragraph(
            Text("  ").join(cell(value, widths[index], index >= left) for index, value in enumerate(row))
        )
        for row in grid
    ]
