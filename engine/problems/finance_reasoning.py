"""Reads problems from a JSON or JSON Lines file in FinanceReasoning's layout."""

import ast
import json
import sys
from collections import Counter
from pathlib import Path

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.problems.rows import Row, read_rows, text_of


def read_problems(path: Path) -> list[Problem]:
    problems = read_rows(path, problem_from)
    [(id, count)] = Counter(problem.id for problem in problems).most_common(1)
    if count > 1:
        raise UserError(f"{path}: {count} problems have the question_id {id!r}")
    return problems


def problem_from(row: Row, number: int) -> Problem:
    field = "answer" if "answer" in row and "ground_truth" not in row else "ground_truth"
    question, answer = text_of(row, "question"), row.get(field)
    if not question:
        raise ValueError("it has no question")
    if not isinstance(answer, int | float) or not abs(answer) < sys.float_info.max:
        raise ValueError(f"its {field} must be a number or a boolean, not {json.dumps(answer)[:40]}")
    return Problem(
        id=str(row.get("question_id", row.get("id", number))),
        question=question,
        answer=answer,
        context=_tables(text_of(row, "context")),
        solution=text_of(row, "python_solution") or text_of(row, "solution"),
        hint=text_of(row, "hint"),
    )


def _tables(context: str) -> str:
    """Some contexts are a Python list of tables, written out. It is read as a literal and never run."""
    if context.startswith(("['", '["', "[]")):
        try:
            return "\n\n".join(ast.literal_eval(context))
        except (ValueError, SyntaxError, TypeError):
            pass
    return context
