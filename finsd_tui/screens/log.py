"""The chosen run's log."""

from rich.text import Text
from textual.app import ComposeResult

from engine.store.run_log import LogReader
from engine.store.runs import log_path
from finsd_tui.screens.page import Page
from finsd_tui.views.blocks import Paragraph
from finsd_tui.views.run import status
from finsd_tui.views.text import literal, one_line
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines

_TIME_WIDTH = len("2026-01-01 00:00:00  ")


class LogScreen(Page):
    """The log follows its end until you scroll away. End follows it again."""

    AUTO_FOCUS = "Document"

    def __init__(self) -> None:
        super().__init__()
        self.document, self._title = Document(follows=True), Lines(id="title")
        self._reading: tuple[int, LogReader] | None = None
        self._found = ""

    def body(self) -> ComposeResult:
        yield from (self._title, self.document)

    def on_mount(self) -> None:
        # A library's warning reaches the log without a change to the database.
        self.set_interval(1, lambda: self.update() if self.is_current else None)

    def reload(self) -> None:
        run = self.app.chosen_run()
        if run is None:
            self._title.show(Text("There is no run yet. Press 1, then n."))
            self.document.show([])
            return
        self._title.show(
            Text.assemble(
                literal(run.name, "bold"), (self._found, "cyan"), "  ", one_line(status(run), "dim")
            )
        )
        if self._reading is None or self._reading[0] != run.id:
            self._reading = run.id, LogReader(log_path(self.workspace, run))
            self.document.show([], at=None)
        if lines := self._reading[1].new_lines():
            self.document.extend([_entry(line) for line in lines])

    def find(self) -> None:
        count = self.document.search(self.finding)
        self._found = f"  {count} found" if self.finding else ""
        self.reload()


def _entry(line: str) -> Paragraph:
    if line[:4].isdecimal() and line[_TIME_WIDTH - 2 : _TIME_WIDTH] == "  ":
        return Paragraph(literal(line[_TIME_WIDTH:]), literal(line[5:_TIME_WIDTH], "dim"))
    return Paragraph(literal(line))
