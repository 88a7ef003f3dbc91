"""Queues work on a run's checkpoints: more evaluation, or a probe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.analysis.item import Attempt
from engine.errors import UserError
from engine.jobs.submit import submit
from engine.problems.problem import Problem, fingerprint
from engine.problems.sources import is_file, load_problems
from engine.spec.dotted import flatten
from engine.spec.loading import SettingsError, check, parse_overrides
from engine.spec.reading import reading_of
from engine.store.editing import add_items, create_errand
from engine.store.items import HELD_OUT, read_items, require_split
from engine.store.runs import Run, require_model, run_by_id, stored_settings
from engine.store.workspace import Workspace


def queue_evaluation(
    workspace: Workspace,
    run: Run,
    epochs: Sequence[int],
    replicates: int,
    split: str = "eval",
    data: str | None = None,
    overrides: Sequence[str] = (),
) -> tuple[Run, str]:
    """Adds replicates at the epochs, by default the base and the last. Returns the errand and its split."""
    evaluated = _evaluated(workspace, run)
    if missing := sorted(set(epochs) - set(evaluated)):
        raise UserError(f"{run.name} has no checkpoint {missing[0]}; it has 0 to {evaluated[-1]}")
    # Before the write lock, since reading may mean a download.
    problems = _read_problems(workspace, run, data, overrides) if data else []
    with workspace.writing():
        split = (
            _add_problems(workspace, run, data, problems) if data else require_split(workspace, run.id, split)
        )
        sql = """SELECT max(replicate) + 1 FROM items JOIN attempts ON item_id = items.id
                 WHERE run_id = ? AND split = ? AND checkpoint = ?"""
        # Replicate 0 of a training item is the one that is trained on, even where it is yet to be made.
        first = int(split == "train")
        plan = [
            (epoch, first, (workspace.value(sql, run.id, split, epoch) or first) + replicates)
            for epoch in sorted(set(epochs or (0, evaluated[-1])))
        ]
        return _queue(workspace, run, "eval", {"split": split, "plan": plan}), split


def queue_probe(
    workspace: Workspace, run: Run, attempt: Attempt, offset: int, continuations: Sequence[str]
) -> Run:
    _evaluated(workspace, run)
    if not continuations or not all(text.strip() for text in continuations):
        raise UserError("give at least one continuation, and no empty one")
    # Tokenizers join a space to the word after it, so it belongs to the continuation.
    point = len(attempt.text[:offset].rstrip(" "))
    spaced = attempt.text[point : point + 1] == " "
    texts = [" " * (spaced and text[0].isalnum()) + text for text in continuations]
    with workspace.writing():
        return _queue(
            workspace, run, "probe", {"attempt_id": attempt.id, "offset": point, "continuations": texts}
        )


def point_in(attempt: Attempt, step: int | None = None, after: str | None = None) -> int:
    """An offset into the trace: the start of a step, or the end of some words, within that step if given."""
    if step is None and not after:
        raise UserError("name a step, or the words just before the point")
    if step is not None and not 1 <= step <= len(attempt.steps):
        raise UserError(f"the trace has steps 1 to {len(attempt.steps)}")
    start, end = attempt.steps[step - 1] if step else (0, len(attempt.text))
    if not after:
        return start
    count = attempt.text.count(after, start, end)
    if count != 1:
        raise UserError(f"{after!r} is there {count} times; it has to name one point")
    return attempt.text.index(after, start, end) + len(after)


def _evaluated(workspace: Workspace, run: Run) -> list[int]:
    require_model(run)
    rows = workspace.rows(
        "SELECT epoch FROM checkpoints WHERE run_id = ? AND accuracy NOTNULL ORDER BY 1", run.id
    )
    if not rows:
        raise UserError(f"{run.name} has no evaluated checkpoint yet")
    return [row["epoch"] for row in rows]


def _read_problems(workspace: Workspace, run: Run, source: str, overrides: Sequence[str]) -> list[Problem]:
    """As the run's own were read, unless the overrides say otherwise."""
    changes = parse_overrides(overrides)
    if refused := [key for key in changes if not key.startswith(("columns.", "data.decimal", "data.first"))]:
        raise SettingsError(dict.fromkeys(refused, "has no bearing on how a file is read"))
    settings = check(flatten(stored_settings(workspace, run.id)) | changes)
    return load_problems(source, reading_of(settings, for_training=False))


def _add_problems(workspace: Workspace, run: Run, source: str, problems: list[Problem]) -> str:
    """They become a split of their own, so that the run's accuracy keeps its meaning."""
    split = Path(source).name if is_file(source) else source
    trained_on = {
        item.problem.wording for item in read_items(workspace, "run_id = ? AND split = 'train'", run.id)
    }
    offered, problems = len(problems), [problem for problem in problems if problem.wording not in trained_on]
    if not problems:
        raise UserError(f"{run.name} trained on every problem in {split}; for those, use --split train")
    if left_out := offered - len(problems):
        message = f"{left_out} problems of {split} were trained on, and were left out of it"
        workspace.insert(
            "alerts",
            {"run_id": run.id, "epoch": 0, "kind": f"overlap of {split}", "message": message},
            "REPLACE",
        )
    present = [item.problem for item in read_items(workspace, "run_id = ? AND split = ?", run.id, split)]
    if split in ("train", *HELD_OUT) or (present and fingerprint(present) != fingerprint(problems)):
        raise UserError(f"{run.name} has other problems under the name {split}; rename the file")
    if not present:
        add_items(workspace, run.id, split, problems)
    return split


def _queue(workspace: Workspace, run: Run, kind: str, errand: dict[str, Any]) -> Run:
    queued = create_errand(workspace, run, kind, errand)
    submit(workspace, [queued])
    return run_by_id(workspace, queued.id)
