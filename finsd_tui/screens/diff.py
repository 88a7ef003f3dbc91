"""Any two attempts at one problem, side by side."""

from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.diff import diff, telling_pair
from engine.analysis.item import Outcome, outcomes, read_attempt, same_problem
from engine.errors import UserError
from engine.store.items import read_item
from finsd_tui.screens.page import Page
from finsd_tui.views.blocks import Paragraph, SideBySide, labelled
from finsd_tui.views.diff import diff_blocks, diff_title
from finsd_tui.views.text import literal
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines


@dataclass
class Source:
    run_name: str
    item_id: int
    checkpoint: int
    replicate: int | None = None
    """None lets the screen choose the one that best shows the change."""


class DiffScreen(Page):
    """Steps that differ have ≠, with their changed words underlined. Each side is named by its run, its
    checkpoint and its replicate."""

    AUTO_FOCUS = "Document"
    BINDINGS = [
        Binding(
            "left,h", "step(1, -1)", "Right side", key_display="←→", tooltip="Another attempt on the right"
        ),
        Binding("right,l", "step(1, 1)", show=False),
        Binding(
            "shift+left,H",
            "step(0, -1)",
            "Left side",
            key_display="H L",
            tooltip="Another attempt on the left",
        ),
        Binding("shift+right,L", "step(0, 1)", show=False),
        Binding("r", "next_run", "Run", tooltip="Another run's attempt on the right"),
        Binding("z", "fold", "Fold", tooltip="Show or fold the steps that are the same"),
        Binding("f", "first", "First change", tooltip="Scroll to the first divergence"),
    ]

    def __init__(self, left: Source, right: Source) -> None:
        super().__init__()
        self._sources, self._folded, self._first = (left, right), True, 0
        self._shown: object = None
        self.document, self._title = Document(), Lines(id="title")

    def body(self) -> ComposeResult:
        yield from (self._title, self.document)

    def reload(self) -> None:
        pair = telling_pair(*map(self._candidates, self._sources))
        for source, outcome in zip(self._sources, pair, strict=True):
            source.replicate = outcome.replicate
        if self._shown == (shown := (pair, self._folded, self.app.size.width)):
            return
        self._shown, problem = shown, read_item(self.workspace, self._sources[1].item_id).problem
        left, right = (read_attempt(self.workspace, outcome.id) for outcome in pair)
        names = SideBySide(
            *(Paragraph(diff_title(s.run_name, a)) for s, a in zip(self._sources, (left, right), strict=True))
        )
        item = Text.assemble(literal(problem.id, "bold"), f"  truth {problem.answer}")
        self._title.show(item, *names.lines(self.app.size.width - 2))
        blocks, first = diff_blocks(diff(left, right), self._folded)
        self._first = first + 2
        self.document.show([labelled("Question", problem.question), Paragraph(), *blocks], None)
        self.call_after_refresh(self.on_document_laid_out)

    def on_document_laid_out(self) -> None:
        self.document.action_by(-len(self.document.lines))
        self.document.reveal("≠")

    def find(self) -> None:
        self.document.search(self.finding)

    def action_step(self, side: int, by: int) -> None:
        source = self._sources[side]
        places = [
            (outcome.checkpoint, outcome.replicate) for outcome in outcomes(self.workspace, source.item_id)
        ]
        if not places:
            raise UserError("that run has been deleted")
        here = next(
            (n for n, place in enumerate(places) if place == (source.checkpoint, source.replicate)), 0
        )
        source.checkpoint, source.replicate = places[(here + by) % len(places)]
        self.reload()

    def action_next_run(self) -> None:
        right = self._sources[1]
        runs = same_problem(self.workspace, read_item(self.workspace, right.item_id).problem.key)
        if len(runs) < 2:
            raise UserError("no other run has answered this problem")
        here = next((n for n, (_, name, _) in enumerate(runs) if name == right.run_name), 0)
        _, right.run_name, right.item_id = runs[(here + 1) % len(runs)]
        right.checkpoint, right.replicate = outcomes(self.workspace, right.item_id)[-1].checkpoint, None
        self.reload()

    def action_fold(self) -> None:
        self._folded = not self._folded
        self.reload()

    def action_first(self) -> None:
        self.document.go_to(self._first)

    def _candidates(self, source: Source) -> list[Outcome]:
        found = outcomes(self.workspace, source.item_id)
        return [
            o for o in found if o.checkpoint == source.checkpoint and source.replicate in (None, o.replicate)
        ]
