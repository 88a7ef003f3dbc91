"""Two attempts side by side."""

from itertools import groupby

from rich.text import Text

from engine.analysis.diff import Diff, Side
from engine.analysis.item import Attempt
from finsd_tui.views.blocks import Block, Paragraph, SideBySide
from finsd_tui.views.item import attempt_name, verdict
from finsd_tui.views.numbers import counted
from finsd_tui.views.text import literal


def diff_title(run_name: str, attempt: Attempt) -> Text:
    return Text.assemble(literal(f"{run_name} {attempt_name(attempt)}  ", "bold"), verdict(attempt))


def diff_blocks(diff: Diff, folded: bool = True, brackets: bool = False) -> tuple[list[Block], int]:
    """Also returns the block of the first divergence. `brackets` mark changes where styles cannot."""
    blocks: list[Block] = []
    if diff.first_divergence is None:
        words = "identical" if diff.identical else "the same but for white space"
        blocks.append(Paragraph(Text(f"The two traces are {words}.", "bold")))
    starts = []
    for same, group in groupby(diff.rows, lambda row: row.same):
        rows = list(group)
        if not same:
            starts.append(len(blocks))
        if same and folded and len(rows) > 1 and diff.first_divergence is not None:
            fold = Paragraph(Text(f"… {counted(len(rows), 'step')} the same …", "dim"), Text(" " * 5))
            blocks.append(SideBySide(fold, fold))
        else:
            blocks += (
                SideBySide(_side(row.left, same, "red", brackets), _side(row.right, same, "green", brackets))
                for row in rows
            )
    return blocks, starts[0] if starts else 0


def _side(side: Side | None, same: bool, colour: str, brackets: bool) -> Paragraph:
    if side is None:
        return Paragraph()
    text, done = Text(), 0
    for start, end in side.changed:
        changed = side.text[start:end]
        text.append(literal(side.text[done:start]))
        text.append(literal(f"[{changed}]" if brackets else changed, f"bold underline {colour}"))
        done = end
    text.append(literal(side.text[done:], "dim" if same else ""))
    return Paragraph(text, Text(f"{' ' if same else '≠'}{side.number or 'end':>3} ", "dim"))
