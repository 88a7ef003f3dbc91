"""Reads answers that were made elsewhere."""

import re
from dataclasses import dataclass
from pathlib import Path

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.problems.problem_files import USUAL_COLUMNS, Reading, problems_in
from engine.problems.steps import Span
from engine.problems.tables import read_table
from engine.problems.tables.table import Columns, Row, text_of

_COLUMNS = {
    "output": ("output", "response", "completion"),
    "reasoning": ("reasoning_content",),
    "tokens": ("completion_tokens",),
    "finish_reason": ("finish_reason",),
}
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_THINKING = re.compile(r"(?:<think>)?(.*?)</think>|<think>(.*)", re.DOTALL)


@dataclass(frozen=True)
class Imported:
    problem: Problem
    text: str
    reasoning: Span | None
    answer_start: int
    finished: bool | None
    """None where the file does not say."""
    tokens: int | None


def read_answers(path: Path, reading: Reading) -> list[Imported]:
    columns = Columns({**USUAL_COLUMNS, **_COLUMNS}, ("question", "answer", "output"), reading.columns)
    table = read_table(str(path), columns)
    problems, keys = problems_in(table, reading), dict[str, str]()
    for problem, (number, _) in zip(problems, table.rows, strict=True):
        if keys.setdefault(problem.id, problem.key) != problem.key:
            raise UserError(
                f"{path}, row {number}: an earlier row gives the id {problem.id!r} to another problem"
            )
    return table.converted(lambda row, rank: _answer_from(row, problems[rank - 1]))


def _answer_from(row: Row, problem: Problem) -> Imported:
    if "output" not in row:
        raise ValueError("it has no output")
    tokens = text_of(row, "tokens")
    if not re.fullmatch(r"[0-9]{0,9}", tokens):
        raise ValueError("its completion_tokens must be a whole number")
    text, reasoning = text_of(row, "output"), text_of(row, "reasoning")
    span: Span | None
    if reasoning:
        text, span, answer_start = f"{reasoning}\n\n{text}", (0, len(reasoning)), len(reasoning)
    elif thinking := _THINKING.match(text):
        span, answer_start = thinking.span(thinking.lastindex or 0), thinking.end()
    else:
        span, answer_start = None, 0
    reason = text_of(row, "finish_reason").lower()
    finished = reason not in _CUT_OFF if reason else None
    return Imported(problem, text, span, answer_start, finished, int(tokens) if tokens else None)
