"""The token lens."""

from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.item import Attempt
from finsd_tui.screens.page import Page
from finsd_tui.views.blocks import Paragraph, labelled
from finsd_tui.views.lens import candidates, shade_key, shaded_window
from finsd_tui.views.text import literal
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.lines import Lines

_PREFIX_CHARACTERS = 160


class LensScreen(Page):
    """The window that was trained on, shaded by each token's KL before the update. Below it are the likeliest
    tokens at the cursor, for the student and for the teacher that saw the hint; ▸ marks the sampled one."""

    AUTO_FOCUS = "Document"
    FIND_HINT = ""
    BINDINGS = [
        Binding("left,h", "move(-1)", "Token", key_display="←→", tooltip="The token before, or after"),
        Binding("right,l", "move(1)", show=False),
        Binding("t", "rank(1)", "Next highest", tooltip="The token with the next highest KL"),
        Binding("T", "rank(-1)", "Higher", show=False, tooltip="Back towards the highest KL"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        assert attempt.window
        self._window, self._cursor = attempt.window, attempt.window.peak
        prefix = attempt.text[: attempt.window.cut_offset]
        self._prefix = "…" * (len(prefix) > _PREFIX_CHARACTERS) + prefix[-_PREFIX_CHARACTERS:]
        self.document, self._title, self._candidates = Document(), Lines(id="title"), Lines(id="about")

    def body(self) -> ComposeResult:
        yield from (self._title, self.document, self._candidates)

    def reload(self) -> None:
        window = self._window
        text = literal("")
        text.append(literal(self._prefix, "dim")).append(shaded_window(window, self._cursor))
        self._title.show(shade_key(window))
        self.document.show(
            [labelled("Hint", literal(window.hint or "none", "cyan"), 6), Paragraph(), Paragraph(text)], None
        )
        self._candidates.show(*candidates(window, self._cursor, self.app.size.width - 2))
        self.on_document_laid_out()

    def on_document_laid_out(self) -> None:
        self.document.reveal("⟦")

    def action_move(self, by: int) -> None:
        self._cursor = (self._cursor + by) % len(self._window.pieces)
        self.reload()

    def action_rank(self, by: int) -> None:
        ranked = sorted(range(len(self._window.kl)), key=lambda position: -(self._window.kl[position] or 0))
        self._cursor = ranked[(ranked.index(self._cursor) + by) % len(ranked)]
        self.reload()
