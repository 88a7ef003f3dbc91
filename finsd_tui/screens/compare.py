"""The ablation table."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.comparison import DEFAULT_MARGIN, Arm, Row, compare
from engine.analysis.curves import curves_stamp
from engine.analysis.entries import comparable_runs, group_by_arm, read_entry
from engine.errors import UserError
from engine.store.runs import Run, list_runs
from finsd_tui.screens.dialogs import Ask
from finsd_tui.screens.page import Page
from finsd_tui.screens.paired_items import PairedItemsScreen
from finsd_tui.views.comparison import HEADER, cells, column_widths, in_words
from finsd_tui.views.text import cell, literal
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList

_OPENS = [HEADER.index(title) for title in ("accuracy", "change [95%]", "gained", "lost", "done", "tokens")]


class CompareScreen(Page):
    """Runs at their last checkpoint, paired by problem with the first row. They are the runs that you marked
    with Space, or else those evaluated on the chosen run's problems. ×3 is three seeds, and ± their standard
    deviation. Done is the completion rate, and ! points to a warning below."""

    AUTO_FOCUS = "RowList"
    FIND_HINT = ""
    BINDINGS = [
        Binding("enter", "open", "Items", tooltip="The items behind this cell"),
        Binding("left,h", "column(-1)", "Cell", key_display="←→", tooltip="Another cell of the row"),
        Binding("right,l", "column(1)", show=False),
        Binding("b", "reference", "Against this", tooltip="Measure the other rows against this one"),
        Binding("s", "seeds", "Seeds", tooltip="Group runs that differ only in their seed, or part them"),
        Binding("e", "margin", "Margin", tooltip="Set the margin for calling two arms equivalent"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list = RowList[Row](self._line, lambda row: row.name, id="table")
        self._title, self._header = Lines(id="title"), Lines(id="header")
        self._words = Lines(wrap=True, id="about")
        self._arms: list[Arm] = []
        self._widths: dict[int, int] = {}
        self._column, self._grouped, self._margin = HEADER.index("gained"), True, DEFAULT_MARGIN
        self._reference: str | None = None
        self._under_cursor: str | None = None
        self._read: object = None
        self._fault = ""

    def body(self) -> ComposeResult:
        yield from (self._title, self._header, self.list, self._words)

    def reload(self) -> None:
        runs = self._runs()
        stamps = [
            (run.name, run.state, run.accuracy, curves_stamp(self.workspace, run.id).scores) for run in runs
        ]
        if self._read != (reading := (stamps, self._grouped, self._margin, self._reference)):
            self._read, self._arms, self._fault = reading, self._arms_of(runs), ""
            try:
                rows = compare(self._arms, self._margin) if runs else []
            except UserError as error:
                rows, self._fault = [], str(error)
            chosen = self.app.subject_run()
            wanted = [row for row in rows if row.name == self._under_cursor]
            wanted += [row for row in rows[1:] if chosen and chosen.name in row.runs] + rows[1:]
            self.list.show(rows, wanted[0].name if wanted else None)
            self.refresh_bindings()
        rows = list(self.list.rows)
        self._widths = column_widths([cells(row) for row in rows], self.list.line_width) if rows else {}
        self.list.styles.height = min(len(rows) + 1, self.app.size.height - 10)
        self._header.show(Text("  ") + self._joined([Text(title) for title in HEADER], None))
        title = (
            f"against {rows[0].label}; equivalent means within ±{100 * self._margin:g} points" if rows else ""
        )
        self._title.show(literal(title or self._fault or "Nothing has been evaluated yet."))
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        row = self.list.current
        self._under_cursor = row.name if row else None
        self._words.show(*(in_words(row, self.list.rows[0], self._margin) if row else ()))

    def on_screen_suspend(self) -> None:
        if self.app.current_mode != "compare":
            self._under_cursor, self._read = None, None

    def on_row_list_chosen(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "back" or (action != "find" and bool(self.list.rows))

    def action_column(self, by: int) -> None:
        shown = [column for column in _OPENS if column in self._widths or column == self._column]
        self._column = shown[(shown.index(self._column) + by) % len(shown)]
        self.list.refresh()

    def action_open(self) -> None:
        row, reference = self.list.rows[self.list.cursor], self.list.rows[0]
        arms = self._arms[self.list.cursor], self._arms[0]
        self.app.push_screen(PairedItemsScreen((row.label, reference.label), arms, HEADER[self._column]))

    def action_reference(self) -> None:
        self._reference = self._arms[self.list.cursor][0].name
        self._under_cursor = None
        self.reload()

    def action_seeds(self) -> None:
        self._grouped = not self._grouped
        self.reload()

    def action_margin(self) -> None:
        def set_margin(typed: str) -> None:
            if not typed.strip().replace(".", "", 1).isdecimal():
                raise UserError("type a number of percentage points, such as 2.5")
            self._margin = float(typed) / 100

        self.app.push_screen(
            Ask("Equivalent means within how many points?", f"{100 * self._margin:g}", set_margin)
        )

    def _runs(self) -> list[Run]:
        chosen = self.app.subject_run()
        if chosen and self.app.overlaid:
            by_id = {run.id: run for run in list_runs(self.workspace) if run.accuracy is not None}
            return [by_id[id] for id in dict.fromkeys([*self.app.overlaid, chosen.id]) if id in by_id]
        return comparable_runs(self.workspace, chosen) if chosen else []

    def _arms_of(self, runs: list[Run]) -> list[Arm]:
        entries = [read_entry(self.workspace, run) for run in runs]
        trained = [entry.run for entry in entries if entry.epoch]
        arms: list[Arm] = [[read_entry(self.workspace, run, 0)] for run in trained[:1]]
        arms += group_by_arm(entries) if self._grouped else [[entry] for entry in entries]
        return sorted(arms, key=lambda arm: all(entry.name != self._reference for entry in arm))

    def _line(self, row: Row) -> Text:
        return self._joined(cells(row), self._column if row is self.list.current else None)

    def _joined(self, texts: list[Text], chosen: int | None) -> Text:
        gap = " " * max(
            1, min(3, (self.list.line_width - sum(self._widths.values())) // max(len(self._widths), 1))
        )
        fitted = {
            n: cell(texts[n], width, right=0 < n < len(HEADER) - 1) for n, width in self._widths.items()
        }
        if chosen in fitted:
            fitted[chosen].stylize("reverse")
        return Text(gap).join(fitted.values())
