"""Reads problems from a JSON file in FinanceReasoning's layout."""

import ast
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from engine.errors import UserError
from engine.problems.problem import Problem


def read_problems(path: Path) -> list[Problem]:
    try:
        rows = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(rows, list) or not rows:
        raise UserError(f"{path} must hold a JSON list with at least one problem")
    problems = []
    for number, row in enumerate(rows, 1):
        try:
            problems.append(_problem(row, number))
        except ValueError as error:
            raise UserError(f"{path}, problem {number}: {error}") from error
    [(id, count)] = Counter(problem.id for problem in problems).most_common(1)
    if count > 1:
        raise UserError(f"{path}: {count} problems have the question_id {id!r}")
    return problems


def _problem(row: Any, number: int) -> Problem:
    if not isinstance(row, dict):
        raise ValueError("it is not a JSON object")
    question, answer = _text(row, "question"), row.get("ground_truth")
    if not question:
        raise ValueError("it has no question")
    if not isinstance(answer, int | float) or not abs(answer) < math.inf:
        raise ValueError(f"its ground_truth must be a number or a boolean, not {json.dumps(answer)}")
    return Problem(
        id=str(row.get("question_id", number)),
        question=question,
        answer=answer,
        context=_tables(_text(row, "context")),
        solution=_text(row, "python_solution"),
        hint=_text(row, "hint"),
    )


def _text(row: dict[str, Any], name: str) -> str:
    value = row.get(name)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"its {name} must be text")
    text = value or ""
    # JSON can spell half a character, which no tokenizer or database takes: encoding refuses it here.
    text.encode()
    return text.strip()


def _tables(context: str) -> str:
    """Some contexts are a Python list of tables, written out. It is read as a literal and never run."""
    if context.startswith(("['", '["', "[]")):
        try:
            return "\n\n".join(ast.literal_eval(context))
        except (ValueError, SyntaxError, TypeError):
            pass
    return context
