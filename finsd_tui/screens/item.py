"""One item, an attempt at a time."""

from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.item import outcomes, read_attempt
from engine.store.items import read_items
from finsd_tui.screens.page import Page
from finsd_tui.views.item import attempt_blocks, attempt_strip, problem_blocks
from finsd_tui.views.text import literal
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines


class ItemScreen(Page):
    """The attempt in brackets is the one shown. ✗ marks the first wrong step."""

    AUTO_FOCUS = "Document"
    BINDINGS = [
        Binding("left,h", "step(-1)", "Earlier", priority=True),
        Binding("right,l", "step(1)", "Later", priority=True),
    ]

    def __init__(self, item_id: int) -> None:
        super().__init__()
        self._item_id, self._index = item_id, 0
        self.document, self._title = Document(), Lines(id="title", wrap=True)

    def body(self) -> ComposeResult:
        yield from (self._title, self.document)

    def reload(self) -> None:
        [item] = read_items(self.workspace, "items.id = ?", self._item_id)
        found = outcomes(self.workspace, item.id)
        self._index %= len(found)
        attempt = read_attempt(self.workspace, found[self._index].id)
        self._title.show(literal(f"{item.problem.id}  ", "bold") + attempt_strip(found, attempt.id))
        self.document.show(problem_blocks(item.problem) + attempt_blocks(attempt), at=None)

    def action_step(self, by: int) -> None:
        self._index += by
        self.reload()

    def find(self) -> None:
        self.document.search(self.finding)
