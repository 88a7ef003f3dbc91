"""Cut: the trace is sliced before the wrong step, and the teacher's copy gets the hint."""

import random
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from engine.method.attempt import Attempt, student_message
from engine.method.context import RunContext
from engine.method.locate import Diagnosis
from engine.models.chat import Chat
from engine.spec.templates import fill
from engine.store.generations import Tokens

_LOOK_AHEAD = 20


@dataclass(frozen=True)
class Lesson:
    attempt: Attempt
    hint: str
    cut_tokens: int
    cut_offset: int
    student_context: Tokens
    teacher_context: Tokens
    room: int
    """How long a window both contexts have room for."""


def cut(run: RunContext, diagnosis: Diagnosis, hint: str | None) -> Lesson:
    chat, prompts, attempt = run.base.chat, run.settings.prompts, diagnosis.attempt
    pieces = chat.pieces(attempt.generation.tokens)
    count = tokens_before(pieces, attempt.steps[_step(run, diagnosis) - 1][0]) if attempt.steps else 0
    prefix, offset = attempt.generation.tokens[:count], sum(map(len, pieces[:count]))
    if hint is None:
        teacher_context = attempt.prompt + prefix
    elif run.settings.hint.placement == "step":
        inserted = hint_tokens(chat, fill(prompts.hint_at_step, hint=hint), attempt.generation.text, offset)
        teacher_context = attempt.prompt + prefix + inserted
    else:
        message = fill(prompts.hint_in_prompt, prompt=student_message(run, attempt.item), hint=hint)
        teacher_context = chat.prompt(message) + prefix
    student_context = attempt.prompt + prefix
    room = min(
        run.base.context - len(student_context), run.teacher.frozen.base.context - len(teacher_context)
    )
    return Lesson(attempt, hint or "", count, offset, student_context, teacher_context, room)


def hint_tokens(chat: Chat, hint: str, trace: str, offset: int) -> Tokens:
    """The hint ends as the prefix does, in the tokens that would lead on to the rest of the trace.

    Otherwise the teacher expects other white space than the student, and that one token is most of the loss.
    """
    before, after = trace[:offset], trace[offset : offset + _LOOK_AHEAD]
    if gap := before[len(before.rstrip()) :]:
        hint = hint.rstrip() + gap
    elif after[:1].isspace():
        hint = " " + hint.strip()
    tokens = chat.encode(hint + after)
    return tokens[: tokens_before(chat.pieces(tokens, after_text=True), len(hint))]


def _step(run: RunContext, diagnosis: Diagnosis) -> int:
    """Even step 1 lies inside the reasoning, where there is any, so a hint lands there too."""
    attempt, start = diagnosis.attempt, run.settings.window.start
    if start == "random":
        return random.Random(run.seed("cut", attempt.item)).randint(1, len(attempt.steps))
    return (diagnosis.found.step or 1) if start == "error" else 1


def tokens_before(pieces: list[str], offset: int) -> int:
    """The most tokens that hold no part of the text from `offset` on."""
    count = bisect_right(list(accumulate(map(len, pieces))), offset)
    while count and not pieces[count - 1]:
        count -= 1
    return count
