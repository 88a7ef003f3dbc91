"""Reads answers that were made elsewhere, and marks any answer."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.problems.finance_reasoning import problem_from
from engine.problems.grading import grade
from engine.problems.problem import Problem
from engine.problems.rows import Row, read_rows, text_of
from engine.problems.steps import Span, split_steps

_OUTPUT_NAMES = ("output", "response", "completion")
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


def marked(
    problem: Problem, text: str, reasoning: Span | None, answer_start: int, finished: bool
) -> dict[str, Any]:
    """Steps come from the reasoning, and the answer from after it. An unfinished answer is wrong."""
    verdict = grade(text[answer_start:] if finished else "", problem.answer)
    steps = split_steps(text, *reasoning) if reasoning else []
    return {
        "correct": verdict.correct,
        "extracted": verdict.extracted,
        "answer_start": answer_start,
        "steps": steps or split_steps(text, answer_start, len(text)),
    }


def read_answers(path: Path) -> list[Imported]:
    return read_rows(path, _answer_from)


def _answer_from(row: Row, number: int) -> Imported:
    name = next((name for name in _OUTPUT_NAMES if name in row), None)
    if name is None:
        raise ValueError(f"it has none of {', '.join(_OUTPUT_NAMES)}")
    tokens = row.get("completion_tokens")
    if tokens is not None and not (type(tokens) in (int, float) and 0 <= tokens < 2**31 and tokens % 1 == 0):
        raise ValueError("its completion_tokens must be a whole number")
    text, reasoning = text_of(row, name), text_of(row, "reasoning_content")
    span: Span | None
    if reasoning:
        text, span, answer_start = f"{reasoning}\n\n{text}", (0, len(reasoning)), len(reasoning)
    elif thinking := _THINKING.match(text):
        span, answer_start = thinking.span(thinking.lastindex or 0), thinking.end()
    else:
        span, answer_start = None, 0
    reason = text_of(row, "finish_reason").lower()
    finished = reason not in _CUT_OFF if reason else None
    return Imported(problem_from(row, number), text, span, answer_start, finished, tokens and int(tokens))
