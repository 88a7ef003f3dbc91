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
        self._id_width = min(max((len(row.id) for row in matrix.rows), default=0), 24) + 2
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
        return line.append(" change".ljust(_CHANGE_WIDTH + 2) + "question")

    def line(self, row: MatrixRow) -> Text:
        line = cell(row.id, self._id_width - 2).append("  ")
        for index, width in self._widths.items():
            for outcome in zip(row.correct[index], row.finished[index], strict=True):
                line.append(*outcome_mark(*outcome))
            line.append(" " * (width - len(row.correct[index])))
        name, colour = _CHANGES[row.transition]
        line.append(f" {name + '*' * row.unambiguous:<{_CHANGE_WIDTH}} ", colour)
        if (room := self._width - line.cell_len) > 8:
            line.append(cell(one_line(row.question, "dim"), room))
        return line


def flips_line(matrix: Matrix) -> Text:
    if matrix.before == matrix.after:
        return Text("One checkpoint, so nothing has changed yet.", "dim")
    line = Text(f"{checkpoint_name(matrix.before)}→{checkpoint_name(matrix.after)}  ")
    for field, name, colour in (
        ("gained", "wrong→right", "green"),
        ("lost", "right→wrong", "red"),
        ("unambiguous", "unambiguous*", ""),
    ):
        if matrix.by_chance or field != "unambiguous":
            line.append(f"{getattr(matrix.flips, field)} {name} ", colour)
            line.append(f"({getattr(matrix.by_chance, field):.1f})  " if matrix.by_chance else " ", "dim")
    return line.append("(by chance)" if matrix.by_chance else "(by chance: needs replicates)", "dim")
