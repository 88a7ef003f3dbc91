"""Filter: decides which diagnosed attempts get a gradient, and records why the others do not."""

from engine.method.context import RunContext
from engine.method.critique import Critique
from engine.method.cut import Lesson, cut
from engine.method.hints import HINT_SOURCES
from engine.method.locate import Diagnosis
from engine.problems.grading import mentions

_NOTHING_FOUND = Critique(None, None, "")


def keep_teachable(run: RunContext, diagnoses: list[Diagnosis]) -> list[Lesson]:
    outcomes = [_lesson_or_reason(run, diagnosis) for diagnosis in diagnoses]
    run.recorder.diagnoses(
        _row(diagnosis, outcome if isinstance(outcome, str) else None)
        for diagnosis, outcome in zip(diagnoses, outcomes, strict=True)
    )
    return [outcome for outcome in outcomes if isinstance(outcome, Lesson)]


def _lesson_or_reason(run: RunContext, diagnosis: Diagnosis) -> Lesson | str:
    found = diagnosis.critique or _NOTHING_FOUND
    hint = HINT_SOURCES[run.settings.hint.source](run, diagnosis)
    conceptual_only = run.settings.train.on == "conceptual"
    if diagnosis.critique is None and (conceptual_only or hint == ""):
        return "context"
    if conceptual_only and found.step is None:
        return "unlocated"
    if conceptual_only and found.error_type == "arithmetic":
        return "arithmetic"
    if hint == "":
        return "no hint"
    lesson = cut(run, diagnosis.attempt, found.step, hint)
    # A window that the context would shorten to a token or two teaches nothing.
    needed = max(len(lesson.teacher_context), len(lesson.student_context)) + min(
        run.settings.window.tokens, 16
    )
    return lesson if needed <= run.base.context else "context"


def _row(diagnosis: Diagnosis, dropped: str | None) -> dict[str, object]:
    found, reasoning = diagnosis.critique or _NOTHING_FOUND, diagnosis.reasoning
    return {
        "attempt_id": diagnosis.attempt.id,
        "reasoning_id": reasoning and reasoning.id,
        "generation_id": diagnosis.reply.id,
        "step": found.step,
        "error_type": found.error_type,
        "dropped": dropped,
        "gives_answer": mentions(found.hint, diagnosis.attempt.item.problem.answer),
        "hint": found.hint,
        "reply": f"{reasoning.text}\n\n{diagnosis.reply.text}" if reasoning else diagnosis.reply.text,
    }
