"""A list with a cursor that costs the same for ten rows as for ten thousand."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView

from finsd_tui.widgets.strips import TextLines

T = TypeVar("T")


class RowList(TextLines, ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    COMPONENT_CLASSES = {"row-list--cursor"}
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "move(-1_000_000_000)", "First", show=False),
        Binding("end,G", "move(1_000_000_000)", "Last", show=False),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        """A row was double-clicked."""

    def __init__(
        self, line: Callable[[T], Text], key: Callable[[T], Hashable], id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self._line, self._key = line, key
        self.rows: Sequence[T] = ()
        self.cursor = 0

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def line_width(self) -> int:
        """A list is as wide as the screen, less its cursor and its scroll bar."""
        return self.app.size.width - 3

    def show(self, rows: Sequence[T], select: Hashable = None) -> None:
        """The cursor stays on its row, wherever that now is, unless another is to be selected."""
        if select is None and (current := self.current) is not None:
            select = self._key(current)
        found = (index for index, row in enumerate(rows) if self._key(row) == select)
        self.rows, was = rows, self.cursor
        self.cursor = next(found, max(0, min(was, len(rows) - 1)))
        self.virtual_size = Size(0, len(rows))
        if self.cursor != was:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def line_at(self, y: int) -> Text:
        index = y + self.scroll_offset.y
        if index >= len(self.rows):
            return Text()
        here = index == self.cursor
        line = Text.assemble("▸ " if here else "  ", self._line(self.rows[index]))
        if here:
            line.style = self.get_component_rich_style("row-list--cursor")
        return line

    def action_move(self, by: int) -> None:
        cursor = max(0, min(self.cursor + by, len(self.rows) - 1))
        if cursor != self.cursor:
            self.refresh_line(self.cursor)
            self.cursor = cursor
            self.refresh_line(cursor)
            self._reveal()
            self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height - 1))

    def on_click(self, event: events.Click) -> None:
        index = event.get_content_offset_capture(self).y + self.scroll_offset.y
        if index == self.cursor and event.chain == 2:
            self.post_message(self.Chosen())
        elif index < len(self.rows):
            self.action_move(index - self.cursor)

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, force=True)
