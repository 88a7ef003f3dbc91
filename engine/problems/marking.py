"""Marks an answer: whether it is right, its manner, and where its steps are."""

import re
from typing import Any

from engine.problems.grading import Grade, Grader
from engine.problems.problem import Problem
from engine.problems.steps import Span, split_steps
from engine.problems.wording import count_hedges


def marked(
    grader: Grader,
    hedges: str,
    problem: Problem,
    text: str,
    reasoning: Span | None,
    answer_start: int,
    finished: bool,
) -> dict[str, Any]:
    """Steps come from the reasoning, and the answer from after it. An unfinished answer is wrong."""
    verdict = grader(text[answer_start:], problem.answer) if finished else Grade(False, None)
    steps = split_steps(text, *reasoning) if reasoning else []
    return {
        "correct": verdict.correct,
        "extracted": verdict.extracted,
        "answer_depth": answer_depth(text, verdict.extracted) if verdict.extracted else None,
        "hedges": count_hedges(text, hedges),
        "answer_start": answer_start,
        "steps": steps or split_steps(text, answer_start, len(text)),
    }


def answer_depth(text: str, extracted: str) -> float | None:
    """Finds the same number, whatever its commas and trailing zeros, and not as part of a longer one."""
    number = re.search(r"\d+(?:\.\d*[1-9])?", extracted.replace(",", ""))
    if number is None:
        return None
    text, digits = re.sub(r",(?=\d{3})", "", text), re.escape(number[0])
    zeros = "0*" if "." in number[0] else r"(?:\.0+)?"
    # The digits come first, which lets the search skip ahead to them.
    found = re.search(rf"{digits}(?<![\d.]{digits}){zeros}(?!\.?\d)", text)
    return found.end() / len(text) if found else None
