"""Roll out: from the cut, the student samples a window without the hint; or the teacher does, with it."""

from dataclasses import dataclass

from engine.method.context import RunContext, Stage
from engine.method.cut import Lesson
from engine.store.generations import Generation, Request, Sampling


@dataclass(frozen=True)
class Window:
    lesson: Lesson
    generation: Generation
    sampled_at: int | None
    """How many updates the student had had, if it was the student that sampled."""


def roll_out(run: RunContext, lessons: list[Lesson]) -> Stage[list[Window]]:
    settings, requests = run.settings.window, []
    by_student = settings.sampled_by == "student"
    policy = run.student.policy if by_student else run.teacher.speaker.policy
    for lesson in lessons:
        sampling = Sampling(min(settings.tokens, lesson.room), run.base.chat.stop_ids, settings.temperature)
        context = lesson.student_context if by_student else lesson.teacher_context
        requests.append(Request(policy, context, sampling, run.seed("window", lesson.attempt.item)))
    generations = yield requests
    sampled_at = run.student.updates if by_student else None
    return [
        Window(lesson, generation, sampled_at)
        for lesson, generation in zip(lessons, generations, strict=True)
    ]
