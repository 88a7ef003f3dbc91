"""Cut: the trace is sliced before the wrong step, and the teacher's copy gets the hint."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from engine.method.attempt import Attempt, student_message
from engine.method.context import RunContext
from engine.spec.templates import fill
from engine.store.generations import Tokens


@dataclass(frozen=True)
class Lesson:
    attempt: Attempt
    hint: str
    cut_tokens: int
    cut_offset: int
    student_context: Tokens
    teacher_context: Tokens


def cut(run: RunContext, attempt: Attempt, step: int | None, hint: str | None) -> Lesson:
    """With no step, the cut is before the first one, which is inside the reasoning where there is any."""
    chat, prompts = run.base.chat, run.settings.prompts
    pieces = chat.pieces(attempt.generation.tokens)
    count = tokens_before(pieces, attempt.steps[(step or 1) - 1][0]) if attempt.steps else 0
    prefix = attempt.generation.tokens[:count]
    if hint is None:
        teacher_context = attempt.prompt + prefix
    elif run.settings.hint.placement == "step":
        teacher_context = attempt.prompt + prefix + chat.encode(fill(prompts.hint_at_step, hint=hint))
    else:
        message = fill(prompts.hint_in_prompt, prompt=student_message(run, attempt.item), hint=hint)
        teacher_context = chat.prompt(message) + prefix
    return Lesson(
        attempt, hint or "", count, sum(map(len, pieces[:count])), attempt.prompt + prefix, teacher_context
    )


def tokens_before(pieces: list[str], offset: int) -> int:
    """The most tokens that hold no part of the text from `offset` on."""
    count = bisect_right(list(accumulate(map(len, pieces))), offset)
    while count and not pieces[count - 1]:
        count -= 1
    return count
