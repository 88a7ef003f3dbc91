"""The app. It only reads records and writes requests, so closing it changes nothing for a run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.screen import Screen

from engine.errors import REPORTED, in_words
from engine.jobs.gpus import Card, visible_cards
from engine.store.runs import Run, list_runs, run_by_id
from engine.store.workspace import Workspace
from finsd_tui.screens.help import HelpScreen, own_bindings
from finsd_tui.screens.page import Page
from finsd_tui.views.palette import DARK, LIGHT
from finsd_tui.views.text import literal
from finsd_tui.widgets.top_bar import PAGES

_POLL_SECONDS = 0.4
_GPU_POLL_SECONDS = 2


def _lazily(page: str) -> Callable[[], Screen[Any]]:
    """A page's code is loaded when it is first opened, so that the first frame comes sooner."""
    return lambda: getattr(import_module(f"finsd_tui.screens.{page}"), f"{page.title()}Screen")()


class FinsdApp(App[None]):
    TITLE = "finsd"
    CSS_PATH = "app.tcss"
    MODES = {page: _lazily(page) for page in PAGES}
    DEFAULT_MODE = "runs"
    BINDINGS = [
        *(
            Binding(key, f"open_page({page!r})", f"{page.title()} page", show=False)
            for page, key in PAGES.items()
        ),
        Binding("question_mark", "help", "Help", tooltip="List the keys"),
        Binding(
            "ctrl+p,colon", "command_palette", "Commands", show=False, tooltip="Search the commands by name"
        ),
        Binding("ctrl+t", "toggle_dark", "Light or dark", show=False),
        Binding("q", "quit", "Quit", tooltip="Close the app; runs go on"),
    ]

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = DARK, LIGHT
        self.workspace = Workspace(root, create=False)
        self.run_id: int | None = None
        self.overlaid: list[int] = []
        self.cards: list[Card] = []
        self._seen: object = None

    def on_mount(self) -> None:
        self._seen = self._stamp()
        self.set_interval(_POLL_SECONDS, self._poll)
        self._poll_cards()

    def on_unmount(self) -> None:
        self.workspace.close()

    def chosen_run(self) -> Run | None:
        return next(iter(list_runs(self.workspace, "runs.id = ?", self.run_id)), None)

    def subject_run(self) -> Run | None:
        """The chosen run, or the one that it is an errand for."""
        run = self.chosen_run()
        return run and run_by_id(self.workspace, run.subject_id)

    def make_workspace(self) -> Workspace:
        """Looking at a folder leaves no trace in it. The workspace is made by the first launch."""
        if not self.workspace.exists:
            self.workspace = Workspace(self.workspace.root)
        return self.workspace

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A refusal, or trouble with the disk, is shown and does not end the app."""
        try:
            yield
        except REPORTED as error:
            self.clear_notifications()
            self.tell(in_words(error), failed=True)

    def tell(self, message: str, failed: bool = False) -> None:
        self.notify(literal(message).plain, severity="error" if failed else "information", markup=False)

    def send_to_clipboard(self, text: str, what: str) -> None:
        self.copy_to_clipboard(literal(text).plain)
        # The terminal never says whether it took the text.
        self.tell(f"Sent {what} to the terminal's clipboard. In tmux that needs `set -g set-clipboard on`.")

    async def run_action(self, *args: Any, **options: Any) -> bool:
        with self.reporting():
            return await super().run_action(*args, **options)
        return True

    def pop_screen(self) -> AwaitComplete:
        """Textual's palette closes itself twice when two presses of Enter arrive together."""
        return super().pop_screen() if len(self.screen_stack) > 1 else AwaitComplete()

    def action_open_page(self, page: str) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.switch_mode(page)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(self.screen))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for node in (screen, self):
            for binding in own_bindings(node):
                action = binding.action.partition("(")[0]
                if action != "command_palette" and node.check_action(action, ()):
                    yield SystemCommand(
                        binding.description, binding.tooltip, partial(self.run_action, binding.action, node)
                    )
        yield SystemCommand("Theme", "Choose among Textual's themes", self.action_change_theme)

    def _stamp(self) -> object:
        """A killed run changes no row, so the runs that are alive are part of what is watched."""
        stored_active = list_runs(self.workspace, "state IN ('queued', 'running')")
        return (
            self.workspace.exists,
            self.workspace.value("PRAGMA data_version"),
            [run.state for run in stored_active],
        )

    def _poll(self) -> None:
        with self.reporting():
            if not self.workspace.exists and (self.workspace.root / "finsd.db").exists():
                self.make_workspace()
            if self.workspace.is_outdated:
                self.workspace = Workspace(self.workspace.root, create=False)
                self._seen = None
            if self._seen != (stamp := self._stamp()):
                self._seen = stamp
                if self.run_id and not self.chosen_run() and self.current_mode != "runs":
                    self.tell("That run has been deleted.")
                    self.action_open_page("runs")
                for screen in self.screen_stack[::-1]:
                    if isinstance(screen, Page):
                        screen.update()
                        break

    def _poll_cards(self) -> None:
        # NVML can take a second to answer.
        self.run_worker(
            lambda: self.call_from_thread(self._show_cards, visible_cards()), thread=True, exit_on_error=False
        )

    def _show_cards(self, cards: list[Card]) -> None:
        self.cards = cards
        if cards:
            self.set_timer(_GPU_POLL_SECONDS, self._poll_cards)
            if isinstance(self.screen, Page):
                self.screen.update_bar()
