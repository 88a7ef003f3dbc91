"""One item, an attempt at a time."""

import re
from itertools import count

from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.item import Attempt, Outcome, outcomes, pick, probes, read_attempt
from engine.errors import UserError
from engine.store.items import read_item
from engine.store.marks import read_mark, set_mark, set_step_verdict
from engine.store.runs import Run
from finsd_tui.screens.dialogs import Ask
from finsd_tui.screens.diff import DiffScreen, Source
from finsd_tui.screens.lens import LensScreen
from finsd_tui.screens.page import Page
from finsd_tui.views.item import attempt_strip, item_blocks
from finsd_tui.views.numbers import checkpoint_name
from finsd_tui.views.text import literal
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines


class ItemScreen(Page):
    """The attempt in brackets is the one shown, and ✗ marks its first wrong step. A training item's attempt
    at one checkpoint is what the next epoch trains on."""

    AUTO_FOCUS = "Document"
    BINDINGS = [
        Binding("left,h", "step(-1)", "Attempt", key_display="←→", tooltip="The attempt before, or after"),
        Binding("right,l", "step(1)", show=False),
        Binding("t", "lens", "Tokens", tooltip="The window token by token, from its highest KL"),
        Binding("d", "diff", "Diff", tooltip="This attempt beside another"),
        Binding("p", "probe", "Probe", tooltip="Continuations' probabilities at every checkpoint"),
        Binding("m", "mark", "Mark", tooltip="Mark the item, for the report"),
        Binding("e", "note", "Note", tooltip="Write a note on the item"),
        Binding("x", "to_error", "Error", show=False, tooltip="Scroll to the first wrong step"),
        Binding(
            "v", "verdict", "Judge k", show=False, tooltip="Say that the located step is right, or wrong"
        ),
        Binding("y", "copy", "Copy", show=False, tooltip="Send the trace to the terminal's clipboard"),
        Binding("w", "save", "Save", show=False, tooltip="Write the trace to a file in the run's folder"),
    ]

    def __init__(self, run: Run, item_id: int) -> None:
        super().__init__()
        self._run, self._item_id = run, item_id
        self.document, self._title = Document(), Lines(id="title", wrap=True)
        self._outcomes: list[Outcome] = []
        self._attempt: Attempt | None = None
        self._shown: object = None

    def body(self) -> ComposeResult:
        yield from (self._title, self.document)

    def reload(self, attempt_id: int | None = None) -> None:
        item, self._outcomes = (
            read_item(self.workspace, self._item_id),
            outcomes(self.workspace, self._item_id),
        )
        attempt_id = attempt_id or (self._attempt.id if self._attempt else None)
        if attempt_id is None or all(outcome.id != attempt_id for outcome in self._outcomes):
            attempt_id = pick(self._outcomes, None).id
        attempt = self._attempt = read_attempt(self.workspace, attempt_id)
        mark, probed = read_mark(self.workspace, item.id), probes(self.workspace, item.id)
        name = literal(f"{item.problem.id}{' ★' * mark.marked}  ", "bold")
        self._title.show(name + attempt_strip(self._outcomes, attempt.id))
        if self._shown != (shown := (mark, probed, attempt)):
            self._shown = shown
            self.document.show(item_blocks(item.problem, mark, probed, attempt), at=None)
            self.refresh_bindings()

    def find(self) -> None:
        self.document.search(self.finding)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._attempt is None:
            return action == "back"
        diagnosis = self._attempt.diagnosis
        needs = {
            "lens": self._attempt.window,
            "verdict": diagnosis,
            "to_error": diagnosis and diagnosis.step,
            "probe": self._run.kind == "train",
        }
        return bool(needs.get(action, True))

    @property
    def attempt(self) -> Attempt:
        assert self._attempt, "check_action offers nothing without an attempt"
        return self._attempt

    def action_step(self, by: int) -> None:
        ids = [outcome.id for outcome in self._outcomes]
        self.reload(ids[(ids.index(self.attempt.id) + by) % len(ids)])

    def action_to_error(self) -> None:
        self.document.reveal(f"✗ {self.attempt.diagnosis and self.attempt.diagnosis.step:>3}  ")

    def action_lens(self) -> None:
        self.app.push_screen(LensScreen(self.attempt))

    def action_diff(self) -> None:
        this = Source(self._run.name, self._item_id, self.attempt.checkpoint, self.attempt.replicate)
        first, last = self._outcomes[0].checkpoint, self._outcomes[-1].checkpoint
        if this.checkpoint == last:
            self.app.push_screen(DiffScreen(Source(this.run_name, this.item_id, first), this))
        else:
            self.app.push_screen(DiffScreen(this, Source(this.run_name, this.item_id, last)))

    def action_mark(self) -> None:
        set_mark(self.workspace, self._item_id, marked=not read_mark(self.workspace, self._item_id).marked)
        self.reload()

    def action_note(self) -> None:
        note = read_mark(self.workspace, self._item_id).note
        self.app.push_screen(
            Ask("A note on this item:", note, lambda text: set_mark(self.workspace, self._item_id, note=text))
        )

    def action_verdict(self) -> None:
        now = self.attempt.diagnosis.step_is_right if self.attempt.diagnosis else None
        set_step_verdict(self.workspace, self.attempt.id, {None: True, True: False, False: None}[now])
        self.reload()

    def action_copy(self) -> None:
        self.app.send_to_clipboard(self.attempt.text, "the trace")

    def action_save(self) -> None:
        item = re.sub(r"[^\w-]+", "_", read_item(self.workspace, self._item_id).problem.id)[:60]
        stem = f"{item}-{checkpoint_name(self.attempt.checkpoint)}-{self.attempt.replicate}"
        paths = (self.workspace.root / self._run.folder / f"{stem}{f'-{n}' * (n > 1)}.txt" for n in count(1))
        path = next(path for path in paths if not path.exists())
        path.write_text(self.attempt.text, encoding="utf-8")
        self.app.tell(f"Saved {path}")

    def action_probe(self) -> None:
        from engine.jobs.errands import point_in, queue_probe

        def queue(typed: str) -> None:
            point, *continuations = (part.strip() for part in typed.split("|"))
            if not continuations:
                raise UserError("put a | between the point and each continuation")
            where = (
                point_in(attempt, step=int(point)) if point.isdecimal() else point_in(attempt, after=point)
            )
            errand = queue_probe(self.workspace, self._run, attempt, where, continuations)
            self.app.tell(f"Queued {errand.name}. Its result will appear here.")

        attempt = self.attempt
        question = (
            "Type the words just before the point, or a step's number, and then the continuations:\n"
            "so it is | an asset | a liability"
        )
        self.app.push_screen(Ask(question, "", queue))
