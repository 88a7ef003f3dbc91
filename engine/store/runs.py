"""Reads runs, with the state that they are really in."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from engine.errors import UserError, nearest
from engine.store.locks import is_held
from engine.store.workspace import Workspace

State = Literal["queued", "running", "done", "stopped", "failed", "lost"]
ACTIVE = ("queued", "running")

# An errand is a row of `runs` so that it queues, stops and fails as one does. Done, it leaves the list.
_LISTED = "(parent_id ISNULL OR state != 'done')"
_SUMMARY = """
SELECT runs.id, name, folder, kind, parent_id, study, arm, spec, epochs, state, cause, stop_requested, job_id,
       created_at, runs.ended_at, epoch, phase, done, total, tokens_per_second, seconds_left,
       pid, waiting_for,
       (SELECT accuracy FROM checkpoints WHERE run_id = runs.id AND epoch = 0) AS base_accuracy,
       (SELECT accuracy FROM checkpoints WHERE run_id = runs.id AND accuracy NOTNULL
        ORDER BY epoch DESC LIMIT 1) AS accuracy,
       (SELECT max(epoch) FROM checkpoints WHERE run_id = runs.id AND accuracy NOTNULL) AS evaluated_epoch,
       (SELECT count(DISTINCT kind) FROM alerts WHERE run_id = runs.id) AS alert_count
FROM runs LEFT JOIN jobs ON jobs.id = job_id
"""


@dataclass
class Run:
    id: int
    name: str
    folder: str
    kind: Literal["train", "import", "eval", "probe"]
    parent_id: int | None
    study: str | None
    arm: str | None
    spec: str
    epochs: int
    state: State
    cause: str | None
    stop_requested: bool
    job_id: int | None
    created_at: float
    ended_at: float | None
    epoch: int | None
    phase: str | None
    done: int | None
    total: int | None
    tokens_per_second: float | None
    seconds_left: float | None
    pid: int | None
    waiting_for: str | None
    base_accuracy: float | None
    accuracy: float | None
    evaluated_epoch: int | None
    alert_count: int

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def subject_id(self) -> int:
        """The run whose records this one reads and adds to."""
        return self.parent_id or self.id


def list_runs(workspace: Workspace, where: str = _LISTED, *parameters: Any) -> list[Run]:
    """Newest first, but a study's runs stay together, in the order that they were added."""
    cursor = workspace.connection.execute(f"{_SUMMARY} WHERE {where} ORDER BY runs.id DESC", parameters)
    runs = (_as_it_stands(workspace, Run(*row)) for row in cursor.fetchall())
    groups: dict[object, list[Run]] = {}
    for run in filter(None, runs):
        groups.setdefault(run.study or run.id, []).insert(0, run)
    return [run for group in groups.values() for run in group]


def study_runs(workspace: Workspace, study: str) -> list[Run]:
    return list_runs(workspace, "study = ?", study)


def find_runs(workspace: Workspace, names: Iterable[str]) -> list[Run]:
    """A study's name stands for all its runs."""
    found = (run for name in names for run in study_runs(workspace, name) or [find_run(workspace, name)])
    return list({run.id: run for run in found}.values())


def find_run(workspace: Workspace, name: str) -> Run:
    for run in list_runs(workspace, "name = ?", name):
        return run
    if members := study_runs(workspace, name):
        raise UserError(f"{name} is a study; name one of its runs, such as {members[0].name}")
    near = nearest(name, (row["name"] for row in workspace.rows(f"SELECT name FROM runs WHERE {_LISTED}")))
    raise UserError(
        f"there is no run {name!r} in {workspace.root}" + (f"; the nearest is {near}" if near else "")
    )


def run_by_id(workspace: Workspace, run_id: int) -> Run:
    for run in list_runs(workspace, "runs.id = ?", run_id):
        return run
    raise UserError("the run has been deleted")


def require_model(run: Run) -> None:
    if run.kind != "train":
        what = "imported answers" if run.kind == "import" else "an errand for another run"
        raise UserError(f"{run.name} is {what}, and has no model or checkpoints of its own")


def stored_settings(workspace: Workspace, run_id: int) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(workspace.value("SELECT settings FROM runs WHERE id = ?", run_id))
    return settings


def log_path(workspace: Workspace, run: Run) -> Path:
    return workspace.root / run.folder / "log.txt"


def adapter_path(workspace: Workspace, run: Run, epoch: int) -> Path:
    return workspace.root / run.folder / f"epoch-{epoch}"


def _as_it_stands(workspace: Workspace, run: Run) -> Run | None:
    if run.active and not is_held(workspace.job_lock(run.job_id or 0)):
        # The job may have ended properly since the row was read.
        row = workspace.connection.execute(f"{_SUMMARY} WHERE runs.id = ?", [run.id]).fetchone()
        if row is None:
            return None
        job_id, run = run.job_id, Run(*row)
        if run.active and run.job_id == job_id:
            run.state, run.cause = "lost", "its processes vanished, as in a kill or a reboot"
    if run.state != "running":
        run.pid = run.tokens_per_second = run.seconds_left = None
    if run.state != "queued":
        run.waiting_for = None
    run.stop_requested = bool(run.stop_requested) and run.active
    return run
