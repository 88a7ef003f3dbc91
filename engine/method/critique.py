"""The wording of a critique: what is asked, how the reply must open, and how it is read."""

import re
from dataclasses import dataclass

from engine.problems.problem import Problem
from engine.problems.steps import without_own_number
from engine.spec.settings import PromptSettings
from engine.spec.templates import fill

ERROR_TYPES = ("conceptual", "arithmetic")
# An endpoint cannot be constrained, so this allows for its bold, its case and its blank lines.
_REPLY = re.compile(
    r"\bStep\W{1,8}(?:step )?(\d{1,6}|none)\W{1,12}Type\W{1,8}(\w+)\W{1,12}Hint\**:\**\s*(.*)", re.I
)


@dataclass(frozen=True)
class Critique:
    step: int | None
    """The first wrong step, counted from 1."""
    error_type: str | None
    hint: str


NOTHING = Critique(None, None, "")


def question(prompts: PromptSettings, problem: Problem, steps: list[str], finished: bool) -> str:
    return fill(
        prompts.locate,
        problem=problem.statement,
        steps="\n".join(f"Step {number}: {without_own_number(step)}" for number, step in enumerate(steps, 1)),
        answer=problem.answer,
        cut_off="" if finished else prompts.cut_off,
    )


def opening(step: int | None, error_type: str | None) -> str:
    return f"Step: {step or 'none'}\nType: {error_type or 'none'}\nHint:"


def openings(step_count: int) -> list[str]:
    """Every way a reply may begin. The sampler allows no other, so any model's reply parses."""
    located = [opening(step, kind) for step in range(1, step_count + 1) for kind in ERROR_TYPES]
    return [*located, opening(None, None)]


def parse(reply: str, step_count: int) -> Critique:
    """The hint is one line: weak models go on to solve the problem after it."""
    match = _REPLY.search(reply)
    if match is None:
        return NOTHING
    step, error_type, hint = match[1], match[2].lower(), match[3].strip()
    if step.isdecimal() and 1 <= int(step) <= step_count and error_type in ERROR_TYPES:
        return Critique(int(step), error_type, hint)
    return Critique(None, None, hint)
