"""Scrolls and searches long text, painting only the visible lines."""

from bisect import bisect_right
from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView

from finsd_tui.views.blocks import Block
from finsd_tui.widgets.strips import TextLines


class Document(TextLines, ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS = [
        Binding("down,j", "by(1)", "Down", show=False),
        Binding("up,k", "by(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "by(-1_000_000_000)", "Top", show=False),
        Binding("end,G", "by(1_000_000_000)", "End", show=False),
        Binding("n", "match(1)", "Next match"),
        Binding("N", "match(-1)", "Previous match", show=False),
    ]

    class LaidOut(Message):
        pass

    def __init__(self, follows: bool = False, id: str | None = None) -> None:
        """One that `follows` stays at its end as it grows, until it is scrolled away from there."""
        super().__init__(id=id)
        self._follows = follows
        self._blocks: list[Block] = []
        self._starts: list[int] = []
        self.lines: list[Text] = []
        self._width = 0
        self._query = ""
        self._match = -1
        self._wanted: int | None = None

    def show(self, blocks: Sequence[Block], at: int | None = 0) -> None:
        """Scrolls to the block `at`. With None the position is kept."""
        self._blocks, self._starts, self.lines, self._wanted = list(blocks), [], [], at
        self._lay_out()

    def extend(self, blocks: Sequence[Block]) -> None:
        self._blocks += blocks
        self._lay_out()

    def go_to(self, block: int, line: int = 0) -> None:
        self._scroll(self._starts[block] + line - 1)

    def reveal(self, words: str) -> None:
        """Scrolls, if it has to, to the first line that holds them."""
        line = next((number for number, line in enumerate(self.lines) if words in line.plain), 0)
        if not 0 <= line - self.scroll_offset.y < self.size.height:
            self._scroll(line - self.size.height // 2)

    def search(self, query: str) -> int:
        """Goes to the first match, and returns how many there are."""
        self._query, self._match = query.lower(), -1
        self.action_match(1)
        self.refresh()
        self.refresh_bindings()
        return len(self._matches())

    def action_match(self, by: int) -> None:
        if matches := self._matches():
            self._match = (self._match + by) % len(matches)
            self._scroll(matches[self._match] - 1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "match" or bool(self._query)

    def action_by(self, lines: int) -> None:
        self._scroll(self.scroll_offset.y + lines)

    def action_page(self, by: int) -> None:
        self.action_by(by * max(1, self.size.height - 1))

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            if self._wanted is None and not (self._follows and self.is_vertical_scroll_end):
                self._wanted = max(bisect_right(self._starts, self.scroll_offset.y + 1) - 1, 0)
            self._width, self._starts, self.lines = self.scrollable_content_region.width, [], []
            self._lay_out()
            self.post_message(self.LaidOut())

    def line_at(self, y: int) -> Text:
        index = y + self.scroll_offset.y
        line = Text.assemble(self.lines[index] if index < len(self.lines) else "")
        if self._query:
            line.highlight_words([self._query], "reverse", case_sensitive=False)
        return line

    def _lay_out(self) -> None:
        if self._width < 1:
            return
        follow = self._follows and self.is_vertical_scroll_end
        for block in self._blocks[len(self._starts) :]:
            self._starts.append(len(self.lines))
            self.lines += block.lines(self._width)
        self.virtual_size = Size(0, len(self.lines))
        if self._wanted is not None and self._blocks:
            self.go_to(self._wanted)
        elif follow:
            self._scroll(len(self.lines))
        self._wanted = None
        self.refresh()

    def _matches(self) -> list[int]:
        """The lines that hold the query, or a block's first where wrapping has split it."""
        lines: list[int] = []
        ends = [*self._starts[1:], len(self.lines)]
        for block, start, end in zip(self._blocks, self._starts, ends, strict=False):
            if self._query and self._query in block.plain.lower():
                lines += [n for n in range(start, end) if self._query in self.lines[n].plain.lower()] or [
                    start
                ]
        return lines

    def _scroll(self, line: int) -> None:
        self.scroll_to(y=max(0, line), animate=False, immediate=True, force=True)
