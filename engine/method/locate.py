"""Locate: the writer, told the right answer, finds the first wrong step and writes a hint."""

from dataclasses import dataclass

from engine.method import critique
from engine.method.attempt import Attempt
from engine.method.context import RunContext, Stage
from engine.method.writing import Question, Reply, write


@dataclass(frozen=True)
class Diagnosis:
    attempt: Attempt
    reply: Reply | None = None
    """None where nothing needed locating."""
    found: critique.Critique = critique.NOTHING


def locate(run: RunContext, attempts: list[Attempt]) -> Stage[list[Diagnosis]]:
    """Gives a diagnosis, which may be empty, for each attempt that could be trained on."""
    settings = run.settings
    candidates = {a.id: Diagnosis(a) for a in attempts if not a.correct or settings.train.on == "all"}
    if settings.needs_critique:
        wrong = [attempt for attempt in attempts if not attempt.correct]
        replies = yield from write(
            run, "locating", [_question(run, a) for a in wrong], settings.locate.hint_tokens
        )
        for attempt, reply in zip(wrong, replies, strict=True):
            candidates[attempt.id] = Diagnosis(
                attempt, reply, critique.parse(reply.answer, len(attempt.steps))
            )
    return list(candidates.values())


def _question(run: RunContext, attempt: Attempt) -> Question:
    steps = [attempt.generation.text[start:end] for start, end in attempt.steps]
    finished = attempt.generation.finish == "stop"
    message = critique.question(run.settings.prompts, attempt.item.problem, steps, finished)
    return Question(attempt.item, message, critique.openings(len(steps)))
