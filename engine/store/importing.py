"""Makes a one-checkpoint run of answers that were made elsewhere."""

import time
from collections import Counter
from pathlib import Path

from engine.problems.answers import Imported, read_answers
from engine.problems.grading import Grader, grade
from engine.problems.marking import marked
from engine.problems.problem_files import Reading
from engine.problems.wording import HEDGES
from engine.store.editing import create_run, free_name
from engine.store.generations import BASE, Finish, Maker, Request, Sampling, store_generation
from engine.store.items import read_items
from engine.store.recorder import Recorder
from engine.store.runs import Run, run_by_id
from engine.store.workspace import Workspace

IMPORTED = Maker("unknown", "unknown", 0, "imported")


def import_answers(
    workspace: Workspace,
    path: Path,
    name: str | None = None,
    reading: Reading | None = None,
    grader: Grader = grade,
) -> Run:
    """Answers with the same id are replicates."""
    answers = read_answers(path, reading or Reading())
    problems = {answer.problem.id: answer.problem for answer in answers}
    marks = [
        marked(grader, HEDGES, a.problem, a.text, a.reasoning, a.answer_start, a.finished is not False)
        for a in answers
    ]
    settings = {"epochs": 0, "completion_known": all(answer.finished is not None for answer in answers)}
    with workspace.writing():
        name = free_name(workspace, path.stem) if name is None else name
        run = create_run(
            workspace, name, str(path.resolve()), settings, {"eval": [*problems.values()]}, "import"
        )
        recorder, replicates = Recorder(workspace, run), Counter[str]()
        item_ids = {item.problem.id: item.id for item in read_items(workspace, "run_id = ?", run.id)}
        for number, (answer, mark) in enumerate(zip(answers, marks, strict=True)):
            place = {
                "item_id": item_ids[answer.problem.id],
                "checkpoint": 0,
                "replicate": replicates[answer.problem.id],
            }
            recorder.attempts([place | mark | _stored(recorder, answer, f"import-{run.id}-{number}")])
            replicates[answer.problem.id] += 1
        recorder.checkpoint(0, 0, BASE.digest)
        recorder.score(0)
        workspace.update("runs", {"id": run.id}, state="done", ended_at=time.time(), sampler=IMPORTED.sampler)
        recorder.log(f"imported {len(answers)} answers to {len(problems)} problems from {path}")
    return run_by_id(workspace, run.id)


def _stored(recorder: Recorder, answer: Imported, key: str) -> dict[str, object]:
    finish: Finish = "length" if answer.finished is False else "stop"
    unknown = Request(BASE, (), Sampling(0, (), 0), 0)
    generation = store_generation(recorder.workspace, key, IMPORTED, unknown, (), answer.text, finish)
    recorder.use([generation])
    return {"generation_id": generation.id, "finish": finish, "tokens": answer.tokens}
