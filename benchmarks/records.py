"""The share of a run that goes on the database."""

import fcntl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.sides import model_name
from engine.spec.data import load_data
from engine.spec.loading import load
from engine.store.editing import create_run
from engine.store.runs import run_by_id
from engine.store.workspace import Workspace
from engine.worker.job import run_job


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """`size` is the number of training problems, and of held-out ones, in one epoch."""
    sizes = ["epochs=1", f"seed={seed}", f"data.train_limit={size}", f"data.eval_limit={size}"]
    # The practice student goes last, since it leaves torch with one thread.
    return {
        model_name(): _share("smollm2", [*sizes, f"model.name={model_name()}"]),
        "practice": _share("practice", sizes),
    }


def _share(preset: str, overrides: list[str]) -> dict[str, float]:
    settings, spent = load(preset, overrides), 0.0
    writing, update = Workspace.writing, Workspace.update

    @contextmanager
    def timed_writing(workspace: Workspace) -> Iterator[None]:
        nonlocal spent
        began, is_outermost = time.perf_counter(), not workspace.connection.in_transaction
        with writing(workspace):
            yield
        spent += is_outermost * (time.perf_counter() - began)

    def timed_update(workspace: Workspace, *arguments: Any, **values: Any) -> None:
        with timed_writing(workspace):
            update(workspace, *arguments, **values)

    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as workspace:
        run = create_run(workspace, "run", preset, settings.model_dump(), load_data(settings).splits)
        job = workspace.insert("jobs", {"submitted_at": 0, "gpus": 0, "candidates": []})
        workspace.update("runs", {"id": run.id}, job_id=job, state="running")
        with (
            workspace.job_lock(job).open("w") as lock,
            patch.multiple(Workspace, writing=timed_writing, update=timed_update),
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            began = time.perf_counter()
            run_job(workspace.root, job)
            seconds = time.perf_counter() - began
        if cause := run_by_id(workspace, run.id).cause:
            raise RuntimeError(cause)
    return {"seconds": seconds, "writing_percent": 100 * spent / seconds}
