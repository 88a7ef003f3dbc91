"""Reads problems from a user's file or a hub dataset."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.errors import UserError
from engine.problems.choices import LETTER_COLUMNS, choices_of, label_meant, listed
from engine.problems.problem import Answer, Problem
from engine.problems.statements import last_box
from engine.problems.tables import read_table
from engine.problems.tables.table import Columns, Row, Table, is_blank, text_of
from engine.problems.truths import DecimalMark, Truths

USUAL_COLUMNS = {
    "id": ("question_id", "id"),
    "question": ("question", "problem", "prompt"),
    "answer": ("ground_truth", "answer", "answer_key"),
    "context": ("context",),
    "choices": ("choices", "options"),
    "solution": ("python_solution", "solution"),
    "hint": ("hint",),
    "family": ("family",),
    **LETTER_COLUMNS,
}
LONGEST_ANSWER = 200
_GSM8K_MARK = "####"
_GSM8K_CALCULATION = re.compile(r"<<[^<>\n]*>>")
_LONGEST_LIST_OF_TABLES = 1_000_000


@dataclass(frozen=True)
class Reading:
    """What the settings say about how a file is read."""

    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: DecimalMark = "auto"
    first_choice: int | None = None
    has_own_grader: bool = False


def read_problems(source: str, reading: Reading) -> list[Problem]:
    return read_with_table(source, reading)[0]


def read_with_table(source: str, reading: Reading) -> tuple[list[Problem], Table]:
    named = {role: name for role, name in reading.columns.items() if role in USUAL_COLUMNS}
    table = read_table(source, Columns(USUAL_COLUMNS, ("question", "answer"), named))
    problems, first_rows = problems_in(table, reading), dict[str, int]()
    for problem, (number, _) in zip(problems, table.rows, strict=True):
        if (first := first_rows.setdefault(problem.id, number)) != number:
            raise UserError(f"{source}, row {number}: its id {problem.id!r} is also that of row {first}")
    return problems, table


def problems_in(table: Table, reading: Reading) -> list[Problem]:
    typed = ((number, _working_and_answer(row.get("answer"))[1]) for number, row in table.rows)
    truths = Truths.among(typed, reading.decimal, table.decimal_commas)
    return table.converted(lambda row, rank: _problem(row, rank, truths, reading))


def _problem(row: Row, rank: int, truths: Truths, reading: Reading) -> Problem:
    for role in ("question", "answer"):
        if is_blank(row.get(role)):
            raise ValueError(f"it has no {role}")
    question = text_of(row, "question")
    working, typed = _working_and_answer(
        text_of(row, "answer") if isinstance(row["answer"], str | ValueError) else row["answer"]
    )
    answer: Answer
    if choices := choices_of(row, typed):
        question, answer = f"{question}\n{listed(choices)}", label_meant(typed, choices, reading.first_choice)
    else:
        question = f"{question}\n{text_of(row, 'choices') if row.get('choices') else ''}".strip()
        answer = truths.read(typed)
    if answer == "":
        raise ValueError(f"it has no answer in {row['answer'][-30:]!r}")
    if isinstance(answer, str) and len(answer) > LONGEST_ANSWER and not reading.has_own_grader:
        raise ValueError(
            f"its answer is over {LONGEST_ANSWER} characters, too long to match; "
            "name a column of short ones with columns.answer, or set data.grader"
        )
    return Problem(
        id=text_of(row, "id") or str(rank),
        question=question,
        answer=answer,
        context=_context(row),
        solution=text_of(row, "solution") or working,
        hint=text_of(row, "hint"),
        family=text_of(row, "family"),
    )


def _working_and_answer(cell: Any) -> tuple[str, Any]:
    """GSM8K puts both in one cell, and MATH has its answer in a box."""
    if isinstance(cell, str) and _GSM8K_MARK in cell:
        working, _, answer = cell.rpartition(_GSM8K_MARK)
        return _GSM8K_CALCULATION.sub("", working).strip(), answer.strip()
    boxed = last_box(cell) if isinstance(cell, str) else None
    return (cell, boxed.strip()) if boxed else ("", cell)


def _context(row: Row) -> str:
    """FinanceReasoning writes out a Python list of tables. That is read as a literal, and never run."""
    if isinstance(row.get("context"), list):
        return "\n\n".join(text_of({"context": each}, "context") for each in row["context"])
    context = text_of(row, "context")
    if context.startswith(("['", '["', "[]")) and len(context) <= _LONGEST_LIST_OF_TABLES:
        try:
            return text_of({"context": "\n\n".join(ast.literal_eval(context))}, "context")
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return context
