"""The launch form, made from the typed settings."""

from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from engine.errors import UserError
from engine.fit.box import read_box
from engine.fit.doctor import assess
from engine.jobs.launch import launch
from engine.spec.draft import Draft
from engine.spec.fields import FIELDS
from engine.spec.loading import SettingsError
from engine.spec.preset_files import preset_paths, preset_summary
from engine.spec.settings import Settings
from engine.store.editing import check_name, free_name
from finsd_tui.screens.page import Page
from finsd_tui.views.fit import fit_lines
from finsd_tui.views.text import cell, literal
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList

_PRESET_KINDS = {"preset": "models", "method": "methods"}
_KEY_WIDTH = max(map(len, FIELDS)) + 2


class LaunchScreen(Page):
    """A preset, and the settings that you change from it: those have a *, and a ✗ where they are wrong.
    The command at the bottom launches the same run from a shell."""

    AUTO_FOCUS = "RowList"
    FIND_HINT = "filter by name or help text"
    BINDINGS = [
        Binding("ctrl+s", "launch", "Launch", priority=True, tooltip="Put the run in the queue"),
        Binding("enter,right,l", "edit(1)", "Edit", tooltip="Type a value, or take the next choice"),
        Binding("left,h", "edit(-1)", "Previous choice", show=False),
        Binding("backspace,u", "reset", "Reset", key_display="u", tooltip="Take the preset's value again"),
        Binding("y", "copy", "Copy command", tooltip="Send the command to the terminal's clipboard"),
        Binding("escape,q", "back", "Cancel"),
    ]

    def __init__(self, draft: Draft, name_after: str | None = None) -> None:
        super().__init__()
        self.draft, self._name_after = draft, name_after
        self._typed_name: str | None = None
        self._values: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        self._data_faults: dict[str, str] = {}
        self._before_editing = ""
        self.list = RowList[str](self._line, str, id="settings")
        self._about, self._command = Lines(wrap=True, id="about"), Lines(wrap=True, id="command")
        self._fit = Lines(wrap=True, id="fit")
        self._sized: Settings | None = None
        self._editor = Input(compact=True, id="editor")
        self._editor.cursor_blink = self._editor.display = False

    def body(self) -> ComposeResult:
        yield from (self.list, self._editor, self._about, self._fit, self._command)

    def reload(self) -> None:
        draft = self.draft
        name = self._typed_name or free_name(self.workspace, self._name_after or draft.spec)
        self._values = (
            {"preset": draft.preset, "method": draft.method, "name": name} | draft.inherited() | draft.typed
        )
        self._faults = self._data_faults | draft.faults()
        try:
            check_name(self.workspace, name)
        except UserError as error:
            self._faults["name"] = str(error)
        words = self.finding.lower().split()
        self.list.show(
            [key for key in self._values if all(w in f"{key} {self._help(key)}".lower() for w in words)]
        )
        self._command.show(literal(f"$ {draft.command(name)}"))
        self.on_row_list_moved()
        # Sizing may ask the hub, so it waits until a name has been typed in full.
        if not self._editor.display and self._sized != (
            settings := None if draft.faults() else draft.settings()
        ):
            self._sized = settings
            self._fit.show()
            if settings:
                self.run_worker(partial(self._assess, settings), thread=True, exit_on_error=False)

    def _assess(self, settings: Settings) -> None:
        try:
            lines = fit_lines(assess(read_box(self.app.workspace.root), [settings]))
        except UserError as error:
            lines = [literal(str(error), "yellow")]
        self.app.call_from_thread(lambda: self._fit.show(*lines) if settings == self._sized else None)

    def find(self) -> None:
        self.reload()
        named = [key for key in self.list.rows if self.finding.lower() in key]
        self.list.show(self.list.rows, named[0] if named and self.finding else None)
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        key = self.list.current
        lines = [literal(self._help(key))] if key else [Text("No setting matches.")]
        if key and (choices := self._choices(key)):
            lines.append(Text(" | ".join(choices), "dim"))
        self._about.show(*[literal(f"✗ {self._faults[key]}", "red")] if key in self._faults else [], *lines)

    def on_row_list_chosen(self) -> None:
        self.action_edit(1)

    def action_edit(self, by: int) -> None:
        if (key := self.list.current) is None:
            return
        if choices := self._choices(key):
            self._set(key, choices[(choices.index(self._values[key]) + by) % len(choices)])
        elif by > 0:
            self._before_editing = self._editor.value = self._values[key]
            self._editor.display, self.list.disabled = True, True
            self.set_focus(self._editor)

    def action_reset(self) -> None:
        if (key := self.list.current) and key not in _PRESET_KINDS:
            self._set(key, self.draft.inherited().get(key, ""))

    def action_back(self) -> None:
        if self._editor.display and self.list.current:
            self._set(self.list.current, self._before_editing)
            self._close_editor()
        else:
            super().action_back()

    def action_copy(self) -> None:
        self.app.send_to_clipboard(self.draft.command(self._values["name"]), "the command")

    def action_launch(self) -> None:
        self._close_editor()
        try:
            if self._faults:
                raise SettingsError(self._faults)
            run = launch(
                self.app.make_workspace(), self.draft.spec, self.draft.settings(), self._values["name"]
            )
        except SettingsError as error:
            self._data_faults = error.faults
            self.finding = ""
            self.reload()
            self.list.show(self.list.rows, next(iter(error.faults)))
            self.on_row_list_moved()
        else:
            self.app.run_id = run.id
            self.app.pop_screen()

    @on(Input.Changed, "#editor")
    def _edited(self, event: Input.Changed) -> None:
        if self._editor.display and self.list.current:
            self._set(self.list.current, event.value)

    @on(Input.Submitted, "#editor")
    def _close_editor(self) -> None:
        self._editor.display, self.list.disabled = False, False
        self.focus_body()
        self.reload()

    def _set(self, key: str, text: str) -> None:
        if key in _PRESET_KINDS:
            setattr(self.draft, key, text)
        elif key == "name":
            self._typed_name = text
        else:
            self.draft.type(key, text)
        self._data_faults = {}
        self.reload()

    def _help(self, key: str) -> str:
        if key in _PRESET_KINDS:
            return preset_summary(self._values[key])
        return "What the run is called in the list and in commands." if key == "name" else FIELDS[key].help

    def _choices(self, key: str) -> tuple[str, ...]:
        if key in _PRESET_KINDS:
            return tuple(preset_paths(_PRESET_KINDS[key]))
        return FIELDS[key].choices if key in FIELDS else ()

    def _line(self, key: str) -> Text:
        fault, changed = self._faults.get(key), key in self.draft.typed
        mark = ("✗ ", "bold red") if fault else ("* ", "bold cyan") if changed else "  "
        value = f"‹ {self._values[key]} ›" if self._choices(key) else self._values[key]
        shown = literal(value, "bold cyan" if changed else "") + literal(f"  {fault or ''}", "red")
        return Text.assemble(mark, key.ljust(_KEY_WIDTH), cell(shown, self.list.line_width - _KEY_WIDTH - 2))
