"""The ablation table, and what it means in words."""

import json
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text

from engine.analysis.comparison import DEFAULT_MARGIN, Row, compare_runs
from engine.errors import UserError
from engine.store.workspace import Workspace
from finsd_tui.views.blocks import Block, Heading, Paragraph, table
from finsd_tui.views.numbers import counted, percent, points, short
from finsd_tui.views.text import literal, one_line

HEADER = ("run", "accuracy", "change [95%]", "gained", "lost", "p", "done", "tokens", "verdict")
_VERDICT_COLOURS = {"equivalent": "cyan", "undecided": "yellow"}


def cells(row: Row) -> list[Text]:
    spread = f"±{100 * row.spread:.1f}" if row.spread is not None else ""
    name = literal(row.label + f" ×{len(row.runs)}" * (len(row.runs) > 1), "bold")
    own = [
        Text(percent(row.accuracy) + spread),
        Text("–" if row.completion_rate is None else f"{row.completion_rate:.0%}"),
        Text(short(row.mean_tokens)),
    ]
    if row.interval is None or row.p_value is None or row.verdict is None:
        return [name, own[0], *(Text() for _ in range(4)), *own[1:], Text("reference", "dim")]
    colour = _VERDICT_COLOURS.get(row.verdict, "green" if row.delta > 0 else "red")
    low, high = (f"{100 * end:+z.0f}" if abs(end) >= 0.0995 else points(end) for end in row.interval)
    change = Text.assemble((points(row.delta), colour), (f" [{low},{high}]", "dim"))
    p_value = "<.001" if row.p_value < 0.001 else f"{row.p_value:.3f}".removeprefix("0")
    tested = [change, Text(str(row.gained)), Text(str(row.lost)), Text(p_value)]
    return [name, own[0], *tested, *own[1:], Text(row.verdict + "!" * bool(row.notes), colour)]


def in_words(row: Row, reference: Row, margin: float) -> list[Text]:
    if row.interval is None or row.p_value is None:
        return [literal(f"Each row is measured against {row.label}, on {counted(row.paired, 'problem')}.")]
    within = f"±{100 * margin:g} points"
    finding = {
        "different": f"is {'better' if row.delta > 0 else 'worse'} than {reference.label}",
        "equivalent": f"is equivalent to {reference.label} within {within}",
        "undecided": f"against {reference.label} is undecided: not shown to differ, or to be within {within}",
    }[row.verdict or ""]
    low, high = map(points, row.interval)
    seeds = "items and seeds" if len(row.runs) + len(reference.runs) > 2 else "items only"
    evidence = f"{points(row.delta)} points, {low} to {high} over {seeds}; {row.test} p = {row.p_value:.2g}"
    lines = [literal(f"{row.label} {finding}. {evidence}.")]
    if row.differs:
        settings = ", ".join(f"{key}={_brief(value)}" for key, value in row.differs.items())
        lines.append(one_line(f"Differs in {settings}", "dim"))
    return lines + [one_line(f"! {note}", "yellow") for note in row.notes or ()]


def comparison_blocks(
    workspace: Workspace,
    names: list[str],
    base: bool = False,
    margin: float = DEFAULT_MARGIN,
    split: str = "eval",
) -> list[Block]:
    compared = compare_runs(workspace, names, base, margin, split)
    blocks = table(HEADER, map(cells, compared.rows))
    if compared.arms:
        blocks += [Heading("Seeds together"), *table(HEADER, map(cells, compared.arms))]
    # Most runs leave no family out, and two runs may not leave out the same.
    with suppress(UserError):
        if split == "eval":
            apart = compare_runs(workspace, names, base, margin, "untrained")
            rows = map(cells, apart.arms or apart.rows)
            blocks += [Heading("Families left out of training"), *table(HEADER, rows)]
    reference, *others = compared.arms or compared.rows
    findings = (line for row in others for line in in_words(row, reference, compared.margin))
    return [*blocks, Paragraph(), *map(Paragraph, findings)]


def column_widths(rows: Sequence[Sequence[Text]], width: int) -> dict[int, int]:
    """By column. What does not fit is left out, the least telling first, and then names are cut."""
    widths = {
        index: max(len(title), *(row[index].cell_len for row in rows)) for index, title in enumerate(HEADER)
    }

    def excess() -> int:
        return sum(widths.values()) + len(widths) - 1 - width

    for spare in map(HEADER.index, ("done", "p")):
        if excess() > max(widths[0] - 12, 0):
            del widths[spare]
    widths[0] = max(widths[0] - max(excess(), 0), 6)
    return widths


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 40 else f"{text[:20]}…{text[-19:]}"
