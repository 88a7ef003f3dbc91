"""The item × checkpoint matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.matrix import Matrix, MatrixRow, matrix_stamp, read_matrix
from engine.analysis.selection import ERROR_TYPES, SORTS, Selection, select
from engine.analysis.transitions import TRANSITIONS
from engine.store.items import splits_of
from engine.store.marks import read_mark, set_mark
from engine.store.runs import Run, run_by_id
from finsd_tui.screens.dialogs import Ask, whole_number
from finsd_tui.screens.diff import DiffScreen, Source
from finsd_tui.screens.item import ItemScreen
from finsd_tui.screens.page import Page
from finsd_tui.views.matrix import MatrixLayout, change_name, flips_line
from finsd_tui.views.numbers import checkpoint_name
from finsd_tui.views.text import literal
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList

T = TypeVar("T")


class ItemsScreen(Page):
    """Each problem is ✓ right, ✗ wrong or … unfinished at each checkpoint, once for each replicate. A change
    is between the two underlined checkpoints, and * if all of two or more replicates on each side agree.
    "By chance" is what the same answers give when dealt between the two at random. Under err, a training
    item's errors were conceptual, arithmetic or unlocated."""

    AUTO_FOCUS = "RowList"
    FIND_HINT = "search questions, traces, hints and notes"
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Read the item's attempts"),
        Binding("d", "diff", "Diff", tooltip="Its traces at the two checkpoints, side by side"),
        Binding("t", "next_split", "Split", tooltip="Held-out, training or added problems"),
        Binding("c", "next_class", "Class", tooltip="Keep one class of change"),
        Binding("s", "next_sort", "Sort", tooltip="By change, hardest, longest or file order"),
        Binding("m", "mark", "Mark", tooltip="Mark the item, for the report"),
        Binding("e", "next_error_type", "Error type", show=False, tooltip="Keep one type of training error"),
        Binding(
            "u",
            "switch('unfinished')",
            "Unfinished",
            show=False,
            tooltip="Keep items with unfinished answers",
        ),
        Binding("M", "switch('marked')", "Marked", show=False, tooltip="Keep marked items"),
        Binding("left_square_bracket", "shift(-1, 0)", "Compare from earlier", show=False),
        Binding("right_square_bracket", "shift(1, 0)", "Compare from later", show=False),
        Binding("left_curly_bracket", "shift(0, -1)", "Compare to earlier", show=False),
        Binding("right_curly_bracket", "shift(0, 1)", "Compare to later", show=False),
        Binding(
            "a", "add_replicates", "Add replicates", show=False, tooltip="Sample more at the two checkpoints"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list = RowList[MatrixRow](
            lambda row: self._columns.line(row), lambda row: row.item_id, id="matrix"
        )
        self._title, self._header = Lines(wrap=True, id="title"), Lines(id="header")
        self._run: Run | None = None
        self._split, self._selection = "eval", Selection(sort="change")
        self._ends: tuple[int | None, int | None] = (None, None)
        self._read: object = None
        self._matrix: Matrix

    def body(self) -> ComposeResult:
        yield from (self._title, self._header, self.list)

    def reload(self) -> None:
        run = self.app.subject_run()
        run_id = run.id if run else 0
        if run_id != (self._run and self._run.id):
            self._ends = (None, None)
            self._split = self._split if self._split in splits_of(self.workspace, run_id) else "eval"
        self._run = run
        reading = (run_id, self._split, self._ends, self.app.size.width, matrix_stamp(self.workspace, run_id))
        if reading != self._read:
            self._ends, ends = (None, None), self._ends
            self._matrix = read_matrix(self.workspace, run_id, self._split, *ends)
            self._columns, self._read, self._ends = (
                MatrixLayout(self._matrix, self.list.line_width),
                reading,
                ends,
            )
        elif row := self.list.current:
            row.marked, row.note = vars(read_mark(self.workspace, row.item_id)).values()
        self.list.show(
            select(self.workspace, run_id, self._matrix.rows, replace(self._selection, search=self.finding))
        )
        self._header.show(*[Text("  ") + self._columns.header()] * bool(self._matrix.rows))
        self._title.show(*self._title_lines())
        self.refresh_bindings()

    def find(self) -> None:
        self._select()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("open", "diff", "mark", "shift", "add_replicates"):
            return bool(self.list.rows)
        return (
            self._split == "train"
            if action == "next_error_type"
            else self._run is not None or action == "back"
        )

    def on_row_list_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if (row := self.list.current) and self._run:
            self.app.push_screen(ItemScreen(self._run, row.item_id))

    def action_diff(self) -> None:
        if (row := self.list.current) and self._run:
            ends = (self._matrix.before, self._matrix.after)
            self.app.push_screen(DiffScreen(*(Source(self._run.name, row.item_id, end) for end in ends)))

    def action_mark(self) -> None:
        if row := self.list.current:
            set_mark(self.workspace, row.item_id, marked=not row.marked)
            self.reload()

    def action_next_split(self) -> None:
        self._split = _after(splits_of(self.workspace, self._run.id if self._run else 0), self._split)
        self._ends = (None, None)
        self._select(error_type=None)

    def action_next_class(self) -> None:
        self._select(only=_after((None, *TRANSITIONS), self._selection.only))

    def action_next_error_type(self) -> None:
        self._select(error_type=_after((None, *ERROR_TYPES), self._selection.error_type))

    def action_next_sort(self) -> None:
        self._select(sort=_after(list(SORTS), self._selection.sort))

    def action_switch(self, name: str) -> None:
        self._select(**{name: not getattr(self._selection, name)})

    def action_shift(self, first_by: int, last_by: int) -> None:
        checkpoints = self._matrix.checkpoints
        first = checkpoints.index(self._matrix.before) + first_by
        last = checkpoints.index(self._matrix.after) + last_by
        if 0 <= first < last < len(checkpoints):
            self._ends = checkpoints[first], None if last == len(checkpoints) - 1 else checkpoints[last]
            self._select()

    def action_add_replicates(self) -> None:
        from engine.jobs.errands import queue_evaluation

        def add(typed: str) -> None:
            errand, _ = queue_evaluation(
                self.workspace, run_by_id(self.workspace, run_id), ends, whole_number(typed), self._split
            )
            self.app.tell(f"Queued {errand.name}. Its answers will appear here.")

        run_id, ends = self._run.id if self._run else 0, (self._matrix.before, self._matrix.after)
        self.app.push_screen(
            Ask("How many more replicates at {} and {}?".format(*map(checkpoint_name, ends)), "1", add)
        )

    def _select(self, **changes: Any) -> None:
        self._selection = replace(self._selection, **changes)
        self.list.show([])
        self.reload()

    def _title_lines(self) -> list[Text]:
        if self._run is None:
            return [Text("There is no run yet. Press 1, then n.")]
        matrix, chosen = self._matrix, self._selection
        name = Text.assemble(literal(self._run.name, "bold"), literal(f"  {self._split}"))
        if not matrix.rows:
            return [name, Text("No answers yet.", "dim")]
        filters = (
            chosen.only and change_name(chosen.only),
            chosen.error_type,
            "unfinished" * chosen.unfinished,
            "marked" * chosen.marked,
        )
        span = f"  {checkpoint_name(matrix.before)}→{checkpoint_name(matrix.after)}" * (
            matrix.before < matrix.after
        )
        name.append(f"{span}  {len(self.list.rows)} of {len(matrix.rows)} items, {chosen.sort} order", "dim")
        return [name.append("".join(f"  {each}" for each in filters if each), "cyan"), flips_line(matrix)]


def _after(choices: Sequence[T], current: T) -> T:
    return choices[(choices.index(current) + 1) % len(choices)]
