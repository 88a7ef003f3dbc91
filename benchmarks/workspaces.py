"""Invented records, for measuring how finsd reads workspaces larger than two cores could train."""

import math
import random
from collections.abc import Mapping, Sequence

from engine.problems.problem import Problem
from engine.spec.loading import load
from engine.store.editing import create_run
from engine.store.workspace import Workspace


def add_finished_run(
    workspace: Workspace,
    name: str,
    rng: random.Random,
    epochs: int = 5,
    splits: Mapping[str, Sequence[Problem]] | None = None,
) -> int:
    run = create_run(
        workspace, name, "practice", load("practice", [f"epochs={epochs}"]).model_dump(), splits or {}
    )
    workspace.update("runs", {"id": run.id}, state="done", epoch=epochs)
    for epoch in range(epochs + 1):
        scores = {
            name: rng.random() for name in ("kl", "fixed_kl", "accuracy", "completion_rate", "mean_tokens")
        }
        workspace.insert(
            "checkpoints", {"run_id": run.id, "epoch": epoch, "step": 0, "adapter": "base"} | scores
        )
    return run.id


def add_steps(workspace: Workspace, run_id: int, count: int, rng: random.Random) -> None:
    rows = (
        (run_id, step, *(math.exp(rng.gauss(-3 * step / count, 0.3)) for _ in range(6)))
        for step in range(1, count + 1)
    )
    workspace.connection.executemany("INSERT INTO steps VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, 100, 0)", rows)
