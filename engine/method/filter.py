"""Filter: decides which diagnosed attempts get a gradient, and records why the others do not."""

from engine.method.context import RunContext, Stage
from engine.method.cut import Lesson, cut
from engine.method.hints import HINT_SOURCES
from engine.method.locate import Diagnosis
from engine.problems.grading import mentions

# A window that the context would shorten to fewer tokens than this teaches little.
_SHORTEST_WINDOW = 16


def keep_teachable(run: RunContext, diagnoses: list[Diagnosis]) -> Stage[list[Lesson]]:
    dropped = {diagnosis.attempt.id: _reason_to_drop(run, diagnosis) for diagnosis in diagnoses}
    kept = [diagnosis for diagnosis in diagnoses if not dropped[diagnosis.attempt.id]]
    hints = yield from HINT_SOURCES[run.settings.hint.source](run, kept)
    lessons = []
    for diagnosis, hint in zip(kept, hints, strict=True):
        if hint == "":
            dropped[diagnosis.attempt.id] = "context" if _overflowed(diagnosis) else "no hint"
        elif (lesson := cut(run, diagnosis, hint)).room < min(run.settings.window.tokens, _SHORTEST_WINDOW):
            dropped[diagnosis.attempt.id] = "context"
        else:
            lessons.append(lesson)
    given = {lesson.attempt.id: lesson.hint for lesson in lessons}
    run.recorder.diagnoses(_row(d, dropped[d.attempt.id], given.get(d.attempt.id)) for d in diagnoses)
    return lessons


def _reason_to_drop(run: RunContext, diagnosis: Diagnosis) -> str | None:
    if run.settings.train.on != "conceptual":
        return None
    if diagnosis.found.step is None:
        return "context" if _overflowed(diagnosis) else "unlocated"
    return "arithmetic" if diagnosis.found.error_type == "arithmetic" else None


def _overflowed(diagnosis: Diagnosis) -> bool:
    return diagnosis.reply is not None and diagnosis.reply.generation.finish == "context"


def _row(diagnosis: Diagnosis, dropped: str | None, given: str | None) -> dict[str, object]:
    found, reply = diagnosis.found, diagnosis.reply
    return {
        "attempt_id": diagnosis.attempt.id,
        "reasoning_id": reply and reply.reasoning and reply.reasoning.id,
        "generation_id": reply and reply.generation.id,
        "step": found.step,
        "error_type": found.error_type,
        "dropped": dropped,
        "gives_answer": mentions(
            found.hint if given is None else given, diagnosis.attempt.item.problem.answer
        ),
        "hint": found.hint,
        "reply": reply.whole if reply else "",
    }
