"""Creates, renames and deletes runs."""

import json
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from engine.errors import UserError
from engine.problems.problem import Problem, fingerprint
from engine.store.runs import Run, list_runs, run_by_id
from engine.store.workspace import Workspace

_NAME = re.compile(r"\w[\w.=+-]{0,59}")


def check_name(workspace: Workspace, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name a run: use up to 60 letters, digits and _ . = + -, a letter or digit first"
        )
    if _is_taken(workspace, name):
        raise UserError(f"there is already a run or a study named {name}")


def free_name(workspace: Workspace, wish: str) -> str:
    stem = re.sub(r"[^\w.=+-]+", "-", wish).strip(".=+-")[:55] or "run"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not _is_taken(workspace, name))


def create_run(
    workspace: Workspace,
    name: str,
    spec: str,
    settings: Mapping[str, Any],
    splits: Mapping[str, Sequence[Problem]],
    kind: str = "train",
) -> Run:
    """Stores the problems too, so that a file that changes later cannot alter the run."""
    with workspace.writing():
        check_name(workspace, name)
        row = {
            "name": name,
            "kind": kind,
            "spec": spec,
            "epochs": settings["epochs"],
            "state": "stopped",
            "created_at": time.time(),
            "data_fingerprint": {split: fingerprint(problems) for split, problems in splits.items()},
            "settings": settings,
        }
        run_id = workspace.insert("runs", row)
        # The folder keeps this name for good: users' scripts hold paths to adapters.
        folder = _free_folder(workspace, f"{run_id:03d}-{name}")
        workspace.update("runs", {"id": run_id}, folder=folder)
        for split, problems in splits.items():
            add_items(workspace, run_id, split, problems)
        (workspace.root / folder).mkdir(exist_ok=True)
        return run_by_id(workspace, run_id)


def create_errand(workspace: Workspace, parent: Run, kind: str, errand: Mapping[str, Any]) -> Run:
    """It shares its parent's settings, folder and log."""
    [inherited] = workspace.rows(
        "SELECT folder, spec, epochs, data_fingerprint, settings, model_revision FROM runs WHERE id = ?",
        parent.id,
    )
    name = free_name(workspace, f"{parent.name[:40]}+{kind}")
    own = {"name": name, "kind": kind, "parent_id": parent.id, "errand": errand, "created_at": time.time()}
    return run_by_id(workspace, workspace.insert("runs", inherited | own | {"state": "stopped"}))


def add_items(workspace: Workspace, run_id: int, split: str, problems: Sequence[Problem]) -> None:
    for problem in problems:
        content = fingerprint([replace(problem, id="")])
        texts = {
            name: getattr(problem, name)
            for name in ("key", "family", "question", "context", "solution", "hint")
        }
        workspace.insert(
            "problems", {"fingerprint": content, "answer": json.dumps(problem.answer)} | texts, "IGNORE"
        )
        problem_id = workspace.value("SELECT id FROM problems WHERE fingerprint = ?", content)
        workspace.insert(
            "items", {"run_id": run_id, "split": split, "name": problem.id, "problem_id": problem_id}
        )


def rename_run(workspace: Workspace, run: Run, name: str) -> None:
    with workspace.writing():
        if name != run.name:
            check_name(workspace, name)
        workspace.update("runs", {"id": run.id}, name=name)


def check_ended(run: Run) -> None:
    if run.active:
        raise UserError(f"{run.name} is {run.state}; stop it first")


def delete_run(workspace: Workspace, run: Run) -> None:
    with workspace.writing():
        for each in list_runs(workspace, "? IN (runs.id, parent_id)", run.id):
            check_ended(each)
        workspace.connection.execute("DELETE FROM runs WHERE id = ?", [run.id])
        workspace.connection.execute("DELETE FROM problems WHERE id NOT IN (SELECT problem_id FROM items)")
        workspace.connection.execute(
            "DELETE FROM generations WHERE id NOT IN (SELECT generation_id FROM generation_uses)"
        )
    if run.parent_id is None:
        shutil.rmtree(workspace.root / run.folder, ignore_errors=True)


def _free_folder(workspace: Workspace, wish: str) -> str:
    """A database restored from an older copy does not know of later runs, whose adapters are still there."""
    names = (wish if number == 1 else f"{wish}.{number}" for number in count(1))
    return next(name for name in names if not any((workspace.root / name).glob("*")))


def _is_taken(workspace: Workspace, name: str) -> bool:
    return bool(workspace.value("SELECT 1 FROM runs WHERE ? IN (name, study)", name))
