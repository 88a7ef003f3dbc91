"""How the chosen run's traces drift."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from engine.analysis.curves import curves_stamp
from engine.analysis.drift import read_drift
from engine.store.workspace import Workspace
from finsd_tui.screens.page import Page
from finsd_tui.views.blocks import Paragraph
from finsd_tui.views.drift import drift_blocks
from finsd_tui.views.text import literal
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines


class DriftScreen(Page):
    """Whether training changes the manner of the traces more than their substance. Style tokens are hedges,
    function words and punctuation; task tokens are numbers, operators and content words. The hedges are the
    setting drift.hedges."""

    AUTO_FOCUS = "Document"
    FIND_HINT = ""

    def __init__(self) -> None:
        super().__init__()
        self.document, self._title = Document(), Lines(id="title")
        self._wanted: tuple[int, int] | None = None

    def body(self) -> ComposeResult:
        yield from (self._title, self.document)

    def reload(self) -> None:
        run = self.app.subject_run()
        self._title.show(literal(run.name, "bold") if run else Text("There is no run yet. Press 1, then n."))
        wanted = (run.id, curves_stamp(self.workspace, run.id).scores) if run else None
        if wanted != self._wanted:
            if not (wanted and self._wanted and wanted[0] == self._wanted[0]):
                self.document.show([Paragraph(Text("Reading the traces…" * bool(run), "dim"))])
            self._wanted = wanted
            if wanted:
                self.run_worker(partial(self._read, wanted), thread=True, exit_on_error=False)

    def _read(self, wanted: tuple[int, int]) -> None:
        """It reads every trace, so it runs beside the keyboard."""
        with Workspace(self.workspace.root) as workspace:
            blocks = drift_blocks(read_drift(workspace, wanted[0]))
        self.app.call_from_thread(
            lambda: self.document.show(blocks, None) if wanted == self._wanted else None
        )
