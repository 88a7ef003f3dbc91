"""Stops a run. It is a flag, which the job's worker and supervisor both watch."""

from engine.store.runs import Run
from engine.store.workspace import Workspace


def request_stop(workspace: Workspace, run: Run) -> None:
    """A run that has ended already stays as it is."""
    workspace.update("runs", {"id": run.id}, stop_requested=1)
