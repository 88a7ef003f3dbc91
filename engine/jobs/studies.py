"""Queues the runs of a study that the workspace does not have yet."""

from dataclasses import dataclass
from functools import cache

from engine.errors import UserError
from engine.jobs.launch import add_run
from engine.jobs.submit import submit
from engine.problems.problem import fingerprint
from engine.spec.data import RunData, load_data
from engine.spec.dotted import flatten
from engine.spec.incidental import INCIDENTAL
from engine.spec.settings import Settings
from engine.spec.study import MOST_PROBLEMS, Planned, Study
from engine.store.editing import check_name, free_name
from engine.store.runs import Run, stored_settings, study_runs
from engine.store.workspace import Workspace


@dataclass(frozen=True)
class Place:
    planned: Planned
    data: RunData
    existing: Run | None


def plan_study(workspace: Workspace, name: str, study: Study) -> list[Place]:
    return _places(workspace, name, study, _read_data(study))


def launch_study(workspace: Workspace, spec: str, name: str, study: Study) -> list[Place]:
    """Returns the plan as it stood: the places with no run are those that it filled."""
    # Before the write lock, since reading may mean a download.
    data = _read_data(study)
    with workspace.writing():
        places, runs = _places(workspace, name, study, data), []
        for place in (place for place in places if not place.existing):
            wished = free_name(workspace, f"{name}-{place.planned.suffix}")
            runs.append(add_run(workspace, wished, spec, place.planned.settings, place.data))
            workspace.update("runs", {"id": runs[-1].id}, study=name, arm=place.planned.arm)
        submit(workspace, runs, study.jobs)
    return places


def _read_data(study: Study) -> list[RunData]:
    """For each run. An arm's seeds share one reading."""
    read = cache(load_data)
    data, places = [], 0
    for planned in study.runs:
        data.append(read(planned.settings.model_copy(update={"seed": 0})))
        if (places := places + sum(map(len, data[-1].splits.values()))) > MOST_PROBLEMS:
            raise UserError(
                f"the study's runs hold over {MOST_PROBLEMS:,} problems between them, which is the most; "
                "lower data.train_limit, or split the study"
            )
    return data


def _places(workspace: Workspace, name: str, study: Study, read: list[RunData]) -> list[Place]:
    """Refuses where a run exists that the file would now make differently: its results would mislead."""
    present = study_runs(workspace, name)
    if not present:
        check_name(workspace, name)
    by_place = {(run.arm, stored_settings(workspace, run.id)["seed"]): run for run in present}
    places = []
    for planned, data in zip(study.runs, read, strict=True):
        existing = by_place.get((planned.arm, planned.settings.seed))
        if existing and (changed := _changes(workspace, existing, planned.settings, data)):
            raise UserError(
                f"{existing.name} was run with another {', '.join(changed)}; "
                "rename the arm, delete that run, or give the study another --name"
            )
        places.append(Place(planned, data, existing))
    return places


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
