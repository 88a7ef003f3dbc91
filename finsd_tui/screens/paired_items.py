"""The items behind one cell of a comparison."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.comparison import Arm, PairedItem, paired_items
from engine.analysis.entries import Tally
from engine.analysis.item import find_item
from finsd_tui.screens.diff import DiffScreen, Source
from finsd_tui.screens.page import Page
from finsd_tui.views.numbers import counted, short
from finsd_tui.views.text import cell, literal, one_line
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList

_SIDE_WIDTH = 19


def _gain(item: PairedItem) -> float:
    return item.ours.right / item.ours.answers - item.theirs.right / item.theirs.answers


# For each column: what its items are called, which they are, and their order.
_BEHIND: dict[str, tuple[str, Callable[[PairedItem], bool], Callable[[PairedItem], float]]] = {
    "accuracy": ("worst first", lambda item: True, lambda item: item.ours.right / item.ours.answers),
    "change [95%]": ("that differ", lambda item: _gain(item) != 0, lambda item: -_gain(item)),
    "gained": ("gained", lambda item: item.change > 0, lambda item: -_gain(item)),
    "lost": ("lost", lambda item: item.change < 0, _gain),
    "done": (
        "unfinished",
        lambda item: item.ours.finished < item.ours.answers,
        lambda item: item.ours.finished,
    ),
    "tokens": (
        "most lengthened first",
        lambda item: True,
        lambda item: (item.theirs.mean_tokens or 0) - (item.ours.mean_tokens or 0),
    ),
}


class PairedItemsScreen(Page):
    """For each side, how many of its answers were right, and their mean length in tokens."""

    AUTO_FOCUS = "RowList"
    FIND_HINT = "filter by item"
    BINDINGS = [
        Binding("enter,d", "diff", "Diff", tooltip="The two sides' traces"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, names: tuple[str, str], arms: tuple[Arm, Arm], column: str) -> None:
        super().__init__()
        self._arms, (called, keep, order) = arms, _BEHIND[column]
        self._items = sorted(filter(keep, paired_items(*arms)), key=order)
        self.list = RowList[PairedItem](self._line, lambda item: item.key)
        self._id_width = min(max((len(item.ours.id) for item in self._items), default=4), 24) + 2
        title = f"{names[0]} against {names[1]}: {counted(len(self._items), 'item')}, {called}"
        header = Text.assemble(
            "  ", cell("item", self._id_width), *(cell(name, _SIDE_WIDTH) for name in names[::-1])
        )
        self._heads = Lines(literal(title), id="title"), Lines(header.append("question"), id="header")

    def body(self) -> ComposeResult:
        yield from (*self._heads, self.list)

    def reload(self) -> None:
        self.list.show([item for item in self._items if self.finding.lower() in item.ours.id.lower()])

    def on_row_list_chosen(self) -> None:
        self.action_diff()

    def action_diff(self) -> None:
        """Of an arm's seeds, it shows the one that best stands for the difference."""
        if (item := self.list.current) is None:
            return
        sources = []
        for arm, sign in ((self._arms[1], -1), (self._arms[0], 1)):
            entry = max(arm, key=lambda entry: sign * _gain(item) * entry.tallies[item.key].right)
            found = find_item(self.workspace, entry.run.id, entry.tallies[item.key].id, "eval")
            sources.append(Source(entry.run.name, found.id, entry.epoch))
        self.app.push_screen(DiffScreen(*sources))

    def _line(self, item: PairedItem) -> Text:
        question = self.workspace.value(
            "SELECT substr(question, 1, 200) FROM problems WHERE key = ?", item.key
        )
        line = Text.assemble(cell(item.ours.id, self._id_width), *map(_side, (item.theirs, item.ours)))
        return line.append(cell(one_line(question or "", "dim"), self.list.line_width - line.cell_len))


def _side(tally: Tally) -> Text:
    mark, colour = (
        ("✓", "green") if tally.right == tally.answers else ("~", "yellow") if tally.right else ("✗", "red")
    )
    score = Text.assemble(
        (f"{mark} {tally.right}/{tally.answers}".ljust(8), colour), (short(tally.mean_tokens), "dim")
    )
    return cell(score, _SIDE_WIDTH)
