"""Roll out: from the cut, the student samples a window without the hint."""

from dataclasses import dataclass

from engine.method.context import RunContext, Stage
from engine.method.cut import Lesson
from engine.store.generations import Generation, Request, Sampling


@dataclass(frozen=True)
class Window:
    lesson: Lesson
    generation: Generation
    sampled_at: int
    """How many updates the student had had."""


def roll_out(run: RunContext, lessons: list[Lesson]) -> Stage[list[Window]]:
    settings, requests = run.settings.window, []
    for lesson in lessons:
        room = run.base.context - len(lesson.teacher_context)
        sampling = Sampling(min(settings.tokens, room), run.base.chat.stop_ids, settings.temperature)
        seed = run.seed("window", lesson.attempt.item)
        requests.append(Request(run.student.policy, lesson.student_context, sampling, seed))
    generations = yield requests
    return [
        Window(lesson, generation, run.student.updates)
        for lesson, generation in zip(lessons, generations, strict=True)
    ]
