"""Starts a new run, or gives ended ones more to do."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.errors import UserError
from engine.jobs.submit import submit
from engine.spec.data import RunData, load_data
from engine.spec.dotted import flatten
from engine.spec.incidental import INCIDENTAL
from engine.spec.loading import SettingsError, check, parse_overrides
from engine.spec.settings import Settings
from engine.store.editing import create_run, free_name
from engine.store.recorder import Recorder
from engine.store.runs import Run, require_model, run_by_id, stored_settings
from engine.store.workspace import Workspace


def default_name(spec: str) -> str:
    return Path(spec).name.removesuffix(".toml")


def launch(workspace: Workspace, spec: str, settings: Settings, name: str | None = None) -> Run:
    data = load_data(settings)
    with workspace.writing():
        name = free_name(workspace, default_name(spec)) if name is None else name
        run = add_run(workspace, name, spec, settings, data)
        submit(workspace, [run])
    return run_by_id(workspace, run.id)


def add_run(workspace: Workspace, name: str, spec: str, settings: Settings, data: RunData) -> Run:
    run = create_run(workspace, name, spec, settings.model_dump(), data.splits)
    if data.overlap:
        # Not logged: a launch that is then refused must leave no file behind.
        workspace.insert("alerts", {"run_id": run.id, "epoch": 0, "kind": "overlap", "message": data.overlap})
    return run


def resume(
    workspace: Workspace, runs: Sequence[Run], more_epochs: int = 0, overrides: Iterable[str] = ()
) -> list[Run]:
    """Of several runs, those that need nothing are passed over. Returns the others."""
    changes = parse_overrides(overrides)
    with workspace.writing():
        runs = [run_by_id(workspace, run.id) for run in runs]
        for run in runs:
            if more_epochs or run.kind == "import":
                require_model(run)
        waiting = [run for run in runs if not run.active and (run.state != "done" or more_epochs)]
        if not waiting:
            advice = "already" if runs[0].active else "already; --add-epochs goes on from there"
            raise UserError(f"{runs[0].name} is {runs[0].state} {advice}")
        for run in waiting:
            stored = flatten(stored_settings(workspace, run.id))
            settings = check(stored | changes | {"epochs": run.epochs + more_epochs})
            allowed = f"would make it another run; a resumed run may change {', '.join(INCIDENTAL)}"
            if faults := {key: allowed for key in changes if key not in INCIDENTAL}:
                raise SettingsError(faults)
            workspace.update("runs", {"id": run.id}, epochs=settings.epochs, settings=settings.model_dump())
        submit(workspace, waiting, jobs=len({run.job_id for run in waiting}))
        for run in waiting:
            Recorder(workspace, run).log(f"queued again, up to epoch {run.epochs + more_epochs}")
    return [run_by_id(workspace, run.id) for run in waiting]
