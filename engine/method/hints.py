"""What the teacher is told. A new source is one function here, and its name in the settings."""

import random
from collections.abc import Callable

from engine.method.attempt import answer_request
from engine.method.context import RunContext, Stage
from engine.method.locate import Diagnosis
from engine.method.writing import Question, write
from engine.spec.templates import fill

# An empty hint means that the source has none for this item. None means that none is wanted.
Source = Callable[[RunContext, list[Diagnosis]], Stage[list[str | None]]]


def _at_hand(hint: Callable[[RunContext, Diagnosis], str | None]) -> Source:
    """For a source that needs nothing generated."""

    def source(run: RunContext, diagnoses: list[Diagnosis]) -> Stage[list[str | None]]:
        yield from ()
        return [hint(run, diagnosis) for diagnosis in diagnoses]

    return source


def _written(run: RunContext, diagnoses: list[Diagnosis]) -> Stage[list[str | None]]:
    if run.settings.hint.form == "critique":
        return [diagnosis.found.hint for diagnosis in diagnoses]
    questions = []
    for item in (diagnosis.attempt.item for diagnosis in diagnoses):
        known = {
            "problem": item.problem.statement,
            "solution": item.problem.solution,
            "answer": item.problem.answer,
        }
        questions.append(Question(item, fill(run.settings.prompts.guidance, **known)))
    replies = yield from write(run, "guiding", questions, run.settings.hint.guidance_tokens)
    return [reply.answer.strip() for reply in replies]


def _solution(run: RunContext, diagnosis: Diagnosis) -> str:
    solution = diagnosis.attempt.item.problem.solution
    return solution and fill(run.settings.prompts.solution, solution=solution)


def _unrelated(run: RunContext, diagnosis: Diagnosis) -> str:
    item = diagnosis.attempt.item
    donors = [
        o.problem
        for o in run.items["train"]
        if o.problem.solution and o.problem.question != item.problem.question
    ]
    # Problems of one family share their convention, so they are not unrelated.
    donors = [donor for donor in donors if donor.family != item.problem.family] or donors
    if not donors:
        return ""
    donor = random.Random(run.seed("donor", item)).choice(donors)
    return fill(run.settings.prompts.unrelated, problem=donor.statement, solution=donor.solution)


def _sibling(run: RunContext, diagnoses: list[Diagnosis]) -> Stage[list[str | None]]:
    """More attempts at the same problem. The first that is right is the hint, without its reasoning."""
    count, items = run.settings.hint.siblings, [diagnosis.attempt.item for diagnosis in diagnoses]
    run.progress.begin(run.epoch, "resampling", count * len(items))
    siblings = yield [
        answer_request(run, item, run.seed(f"sibling {n}", item)) for item in items for n in range(count)
    ]
    hints: list[str | None] = []
    for index, item in enumerate(items):
        finished = (
            each.text for each in siblings[index * count : (index + 1) * count] if each.finish == "stop"
        )
        answers = (text[run.base.chat.format.split(text).answer_start :].strip() for text in finished)
        right = next((answer for answer in answers if run.grader(answer, item.problem.answer).correct), "")
        hints.append(right and fill(run.settings.prompts.solution, solution=right))
    return hints


HINT_SOURCES: dict[str, Source] = {
    "self": _written,
    "writer": _written,
    "placebo": _at_hand(lambda run, _: run.settings.hint.placebo),
    "reference": _at_hand(lambda _, diagnosis: diagnosis.attempt.item.problem.hint),
    "solution": _at_hand(_solution),
    "unrelated": _at_hand(_unrelated),
    "sibling": _sibling,
    "none": _at_hand(lambda *_: None),
}
