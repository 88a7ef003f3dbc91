"""What was made of a file of problems."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from engine.problems.problem import Answer, Problem
from engine.problems.tables.table import Table
from engine.problems.text_grading import as_letter
from finsd_tui.views.blocks import Block, Heading, Paragraph, labelled
from finsd_tui.views.numbers import counted
from finsd_tui.views.text import literal

_MOST_CHARACTERS = 600
_MOST_LISTED = 20


def problem_blocks(problems: Sequence[Problem], table: Table | None, shown: int) -> Iterator[Block]:
    rows = f", in rows {table.rows[0][0]} to {table.rows[-1][0]}" if table else ""
    yield Paragraph(literal(counted(len(problems), "problem") + rows, "bold"))
    if table:
        columns = (role if name == role else f"{role} from {name!r}" for role, name in table.columns.items())
        yield labelled("Columns", ", ".join(columns))
        if table.unused:
            yield labelled("Not read", _listed(table.unused))
    kinds = Counter(_kind(problem.answer) for problem in problems)
    for rank, (kind, count) in enumerate(kinds.most_common()):
        # A mistyped number reads as text, so each kind gets an example.
        first = next(problem for problem in problems if _kind(problem.answer) == kind)
        example = f"such as {_spelled(first.answer)} (id {first.id})"
        yield labelled("" if rank else "Answers", f"{counted(count, kind)}, {example}")
    if families := sorted({problem.family for problem in problems} - {""}):
        yield labelled("Families", _listed(families))
    if repeats := len(problems) - len({problem.wording for problem in problems}):
        yield labelled("Repeats", f"{repeats} of them ask what an earlier one does, and are kept")
    for problem in problems[:shown]:
        yield Heading(_brief(problem.id))
        for name in ("context", "question", "solution", "hint"):
            if text := getattr(problem, name):
                yield labelled(name.title(), _brief(text))
        yield labelled("Answer", _spelled(problem.answer))


def _kind(answer: Answer) -> str:
    if isinstance(answer, str):
        return "choice" if as_letter(answer) else "text"
    return "boolean" if isinstance(answer, bool) else "number"


def _spelled(answer: Answer) -> str:
    return _brief(json.dumps(answer, ensure_ascii=False))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_brief, names[:_MOST_LISTED])) + ", …" * (len(names) > _MOST_LISTED)


def _brief(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
