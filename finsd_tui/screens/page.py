"""What every full screen has: the top bar, a search line, the footer, and records that stay current."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input

from engine.store.workspace import Workspace
from finsd_tui.widgets.key_bar import KeyBar
from finsd_tui.widgets.top_bar import TopBar

if TYPE_CHECKING:
    from finsd_tui.app import FinsdApp


class Page(Screen[None]):
    app: "FinsdApp"
    FIND_HINT: ClassVar[str] = "search"
    BINDINGS = [
        # With priority it acts before the next key is read, so that no letter typed ahead is lost.
        Binding("slash", "find", "Find", priority=True, tooltip="Filter the list, or search the text"),
        Binding("escape", "back", "Back", show=False, tooltip="Clear the search, or go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.finding = ""
        self._bar = TopBar()
        self._find: Input | None = None
        self._composed = False

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Reads the records again."""

    def find(self) -> None:
        """The search line has changed."""
        self.reload()

    def compose(self) -> ComposeResult:
        yield self._bar
        yield from self.body()
        yield KeyBar()

    def update(self) -> None:
        if self._composed:
            self.update_bar()
            with self.app.reporting():
                self.reload()

    def update_bar(self) -> None:
        self._bar.show_for(self.app.current_mode, self.app.cards)

    def on_mount(self) -> None:
        self._composed = True

    def on_screen_resume(self) -> None:
        self.update()

    def on_resize(self) -> None:
        self.update()

    async def action_find(self) -> None:
        if isinstance(self.focused, Input):
            raise SkipAction
        if self._find is None:
            self._find = Input(placeholder=self.FIND_HINT, compact=True, id="find")
            self._find.cursor_blink = False
            await self.mount(self._find, before=self.query_one(KeyBar))
        self._find.display = True
        self.set_focus(self._find)

    def action_back(self) -> None:
        if self._find and self._find.display:
            self._find.value, self._find.display = "", False
            self.focus_body()
        else:
            self.leave()

    def leave(self) -> None:
        if len(self.app.screen_stack) > 1:
            self.app.pop_screen()
        else:
            self.app.action_open_page("runs")

    def focus_body(self) -> None:
        self.set_focus(self.query(self.AUTO_FOCUS or "*").first())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "find" or bool(self.FIND_HINT)

    @on(Input.Changed, "#find")
    def _find_changed(self, event: Input.Changed) -> None:
        self.finding = event.value.strip()
        with self.app.reporting():
            self.find()

    @on(Input.Submitted, "#find")
    def _find_submitted(self, event: Input.Submitted) -> None:
        event.input.display = bool(self.finding)
        self.focus_body()
