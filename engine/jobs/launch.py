"""Starts a new run, or gives an ended one more to do."""

from collections.abc import Iterable
from pathlib import Path

from engine.errors import UserError
from engine.jobs.submit import submit
from engine.spec.data import load_data
from engine.spec.fields import flatten
from engine.spec.loading import SettingsError, check, parse_overrides
from engine.spec.settings import Settings
from engine.store.editing import create_run, free_name
from engine.store.recorder import Recorder
from engine.store.runs import Run, require_model, run_by_id, stored_settings
from engine.store.workspace import Workspace

# These change where and how fast a run goes, not what it computes.
_MAY_CHANGE_ON_RESUME = ("sampler.batch_tokens", "train.batch_tokens", "model.gpus")


def launch(workspace: Workspace, spec: str, settings: Settings, name: str | None = None) -> Run:
    data = load_data(settings)
    with workspace.writing():
        name = free_name(workspace, Path(spec).name.removesuffix(".toml")) if name is None else name
        run = create_run(workspace, name, spec, settings.model_dump(), data.splits)
        submit(workspace, [run])
        recorder = Recorder(workspace, run)
        recorder.log(
            "queued with " + ", ".join(f"{len(p)} {split} problems" for split, p in data.splits.items())
        )
        if data.kept_out:
            recorder.alert(
                0, "overlap", f"{data.kept_out} training problems are also held out, and were left out"
            )
    return run_by_id(workspace, run.id)


def resume(workspace: Workspace, run: Run, more_epochs: int = 0, overrides: Iterable[str] = ()) -> Run:
    changes = parse_overrides(overrides)
    with workspace.writing():
        run = run_by_id(workspace, run.id)
        if run.active:
            raise UserError(f"{run.name} is {run.state} already")
        if more_epochs or run.kind == "import":
            require_model(run)
        if run.state == "done" and not more_epochs:
            raise UserError(f"{run.name} is done; give it more epochs to go on")
        settings = check(
            flatten(stored_settings(workspace, run.id)) | changes | {"epochs": run.epochs + more_epochs}
        )
        allowed = f"would make it another run; a resumed run may change {', '.join(_MAY_CHANGE_ON_RESUME)}"
        if faults := {key: allowed for key in changes if key not in _MAY_CHANGE_ON_RESUME}:
            raise SettingsError(faults)
        workspace.update("runs", {"id": run.id}, epochs=settings.epochs, settings=settings.model_dump())
        submit(workspace, [run])
        Recorder(workspace, run).log(f"queued again, up to epoch {settings.epochs}")
    return run_by_id(workspace, run.id)
