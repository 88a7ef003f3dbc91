"""The item × checkpoint matrix."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.matrix import MatrixRow, read_matrix
from engine.analysis.transitions import TRANSITIONS
from finsd_tui.screens.item import ItemScreen
from finsd_tui.screens.page import Page
from finsd_tui.views.matrix import MatrixLayout, flips_line
from finsd_tui.views.text import literal
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList


class ItemsScreen(Page):
    """Each problem is ✓ right, ✗ wrong or … unfinished at each checkpoint, once for each replicate."""

    AUTO_FOCUS = "RowList"
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Read the item's attempts"),
        Binding("t", "next_split", "Train/eval", tooltip="Switch between held-out and training problems"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list = RowList[MatrixRow](
            lambda row: self._columns.line(row), lambda row: row.item_id, id="matrix"
        )
        self._title, self._header = Lines(wrap=True, id="title"), Lines(id="header")
        self._split = "eval"

    def body(self) -> ComposeResult:
        yield from (self._title, self._header, self.list)

    def reload(self) -> None:
        run = self.app.chosen_run()
        matrix = read_matrix(self.workspace, run.id if run else 0, self._split)
        self._columns = MatrixLayout(matrix, self.list.line_width)
        self._title.show(literal(f"{run.name if run else ''} {self._split}", "bold"), flips_line(matrix))
        self._header.show(Text("  ") + self._columns.header())
        rows = [row for row in matrix.rows if self.finding.lower() in f"{row.id} {row.question}".lower()]
        self.list.show(sorted(rows, key=lambda row: TRANSITIONS.index(row.transition)))

    def action_next_split(self) -> None:
        self._split = "train" if self._split == "eval" else "eval"
        self.reload()

    def action_open(self) -> None:
        if row := self.list.current:
            self.app.push_screen(ItemScreen(row.item_id))
