"""The item × checkpoint matrix as lines."""

from rich.text import Text

from engine.analysis.matrix import Matrix, MatrixRow
from finsd_tui.views.numbers import checkpoint_name
from finsd_tui.views.text import cell, one_line

_CHANGES = {
    "wrong-to-right": ("wrong→right", "green"),
    "right-to-wrong": ("right→wrong", "red"),
    "unstable": ("unstable", "yellow"),
    "always-wrong": ("always wrong", "dim"),
    "always-right": ("always right", "dim"),
}
_CHANGE_WIDTH = 13


def change_name(transition: str) -> str:
    return _CHANGES[transition][0]


def outcome_mark(correct: bool, finished: bool = True) -> tuple[str, str]:
    return ("✓", "green") if correct else ("✗", "red") if finished else ("…", "yellow")


class MatrixLayout:
    """Where the checkpoints do not all fit, the two that are compared stay, with the latest others."""

    def __init__(self, matrix: Matrix, width: int) -> None:
        self._matrix, self._width = matrix, width
        self._id_width = min(max((len("item"), *(len(row.id) for row in matrix.rows))), 24) + 2
        widths = {
            index: max(len(checkpoint_name(checkpoint)), *(len(row.correct[index]) for row in matrix.rows))
            + 1
            for index, checkpoint in enumerate(matrix.checkpoints)
        }
        spare = [
            i
            for i, checkpoint in enumerate(matrix.checkpoints)
            if checkpoint not in (matrix.before, matrix.after)
        ]
        while spare and self._id_width + sum(widths.values()) + _CHANGE_WIDTH + 1 > width:
            del widths[spare.pop(0)]
        self._widths = widths

    def header(self) -> Text:
        matrix, line = self._matrix, Text("item".ljust(self._id_width))
        for index, width in self._widths.items():
            name = checkpoint_name(matrix.checkpoints[index])
            compared = matrix.checkpoints[index] in (matrix.before, matrix.after)
            line.append(name, "bold underline" if compared else "").append(" " * (width - len(name)))
        return line.append(
            " change".ljust(_CHANGE_WIDTH + 2) + "err " * (matrix.split == "train") + "question"
        )

    def line(self, row: MatrixRow) -> Text:
        line = cell(row.id, self._id_width - 2).append("★ " if row.marked else "  ", "yellow")
        for index, width in self._widths.items():
            for outcome in zip(row.correct[index], row.finished[index], strict=True):
                line.append(*outcome_mark(*outcome))
            line.append(" " * (width - len(row.correct[index])))
        name, colour = _CHANGES[row.transition]
        name = name.removeprefix("always ") if self._matrix.before == self._matrix.after else name
        line.append(f" {name + '*' * row.unambiguous:<{_CHANGE_WIDTH}} ", colour)
        if self._matrix.split == "train":
            line.append("".join(name[0] for name in row.error_types).ljust(4), "cyan")
        if (room := self._width - line.cell_len) > 8:
            line.append(
                cell(one_line(row.note, "yellow") if row.note else one_line(row.question, "dim"), room)
            )
        return line


def flips_line(matrix: Matrix) -> Text:
    if matrix.before == matrix.after:
        return Text(
            "One checkpoint, so there is no change to show." if matrix.rows else "No answers yet.", "dim"
        )
    flips, chance = matrix.flips, matrix.by_chance
    gained, lost = (f"{flips.gained} wrong→right", "green"), (f"{flips.lost} right→wrong", "red")
    if chance is None:
        return Text.assemble(gained, "  ", lost, ("  (add replicates to see what chance gives)", "dim"))
    return Text.assemble(
        *(gained, (f" (by chance {chance.gained:.1f})  ", "dim")),
        *(lost, (f" ({chance.lost:.1f})  ", "dim")),
        *(f"{flips.unambiguous} unambiguous*", (f" ({chance.unambiguous:.1f})", "dim")),
    )
