"""Queues the runs of a study that the workspace does not have yet."""

from dataclasses import dataclass
from functools import cache

from engine.errors import UserError
from engine.jobs.launch import add_run
from engine.jobs.submit import submit
from engine.problems.problem import fingerprint
from engine.spec.data import RunData, load_data
from engine.spec.fields import flatten
from engine.spec.incidental import INCIDENTAL
from engine.spec.settings import Settings
from engine.spec.study import Planned, Study
from engine.store.editing import check_name, free_name
from engine.store.runs import Run, stored_settings, study_runs
from engine.store.workspace import Workspace


@dataclass(frozen=True)
class Place:
    planned: Planned
    data: RunData
    existing: Run | None


def plan_study(workspace: Workspace, name: str, study: Study) -> list[Place]:
    """Refuses where a run exists that the file would now make differently: its results would mislead."""
    present = study_runs(workspace, name)
    if not present:
        check_name(workspace, name)
    by_place = {(run.arm, stored_settings(workspace, run.id)["seed"]): run for run in present}
    places, read = [], cache(load_data)
    for planned in study.runs:
        data = read(planned.settings.model_copy(update={"seed": 0}))
        existing = by_place.get((planned.arm, planned.settings.seed))
        if existing and (changed := _changes(workspace, existing, planned.settings, data)):
            raise UserError(
                f"{existing.name} was run with another {', '.join(changed)}; "
                "rename the arm, delete that run, or give the study another --name"
            )
        places.append(Place(planned, data, existing))
    return places


def launch_study(workspace: Workspace, spec: str, name: str, study: Study) -> list[Run]:
    """Returns the runs that it added."""
    with workspace.writing():
        missing = [place for place in plan_study(workspace, name, study) if not place.existing]
        runs = []
        for place in missing:
            wished = free_name(workspace, f"{name}-{place.planned.suffix}")
            runs.append(add_run(workspace, wished, spec, place.planned.settings, place.data))
            workspace.update("runs", {"id": runs[-1].id}, study=name, arm=place.planned.arm)
        submit(workspace, runs, study.jobs)
    return runs


def _changes(workspace: Workspace, run: Run, settings: Settings, data: RunData) -> list[str]:
    stored = flatten(Settings.model_validate(stored_settings(workspace, run.id)).model_dump())
    free = (*INCIDENTAL, *["epochs"] * (run.epochs > settings.epochs))
    changed = [
        key
        for key, value in flatten(settings.model_dump()).items()
        if stored[key] != value and key not in free
    ]
    sql = "SELECT json_extract(data_fingerprint, '$.' || ?) FROM runs WHERE id = ?"
    rewritten = (
        split
        for split, problems in data.splits.items()
        if workspace.value(sql, split, run.id) != fingerprint(problems)
    )
    return changed or [f"content of data.{split}" for split in rewritten]
