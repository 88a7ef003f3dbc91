"""Small questions, asked over a page."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from engine.errors import REPORTED, UserError, in_words
from finsd_tui.views.text import literal
from finsd_tui.widgets.key_bar import KeyBar
from finsd_tui.widgets.lines import Lines


class Dialog(ModalScreen[None]):
    """Stays open, showing the cause, when what it was to do is refused."""

    BINDINGS = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = Lines(literal(question), wrap=True)
        self._fault = Lines(wrap=True)

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield self._question
            yield from self.body()
            yield self._fault
        yield KeyBar()

    def finish(self, act: Callable[[], object]) -> None:
        # On a slow link two presses of Enter can arrive together.
        if not self.is_active:
            return
        try:
            act()
        except REPORTED as error:
            self._fault.show(literal(f"✗ {in_words(error)}", "red"))
        else:
            self.dismiss()


class Confirm(Dialog):
    BINDINGS = [Binding("y", "agree", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, question: str, act: Callable[[], object]) -> None:
        super().__init__(question)
        self._act = act

    def body(self) -> ComposeResult:
        yield Lines(Text("y yes   n no", "dim"))

    def action_agree(self) -> None:
        self.finish(self._act)


class Ask(Dialog):
    def __init__(self, question: str, value: str, act: Callable[[str], object]) -> None:
        super().__init__(question)
        self._value, self._act = value, act

    def body(self) -> ComposeResult:
        field = Input(literal(self._value).plain, compact=True)
        field.cursor_blink = False
        yield field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.finish(lambda: self._act(event.value))


def whole_number(typed: str) -> int:
    if not typed.strip().isdecimal() or not 1 <= int(typed) < 10**9:
        raise UserError("type a whole number, 1 or more")
    return int(typed)
