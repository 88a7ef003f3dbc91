"""Reads a run's problems back."""

import json
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.store.workspace import Workspace

# The splits that every checkpoint is evaluated on. The first gives the run's accuracy.
HELD_OUT = ("eval", "dev", "untrained")


@dataclass(frozen=True)
class Item:
    id: int
    split: str
    problem: Problem


def read_items(workspace: Workspace, where: str, *parameters: Any) -> list[Item]:
    rows = workspace.connection.execute(
        f"""SELECT items.id, split, name, question, answer, context, solution, hint, family
            FROM items JOIN problems ON problems.id = problem_id WHERE {where} ORDER BY items.id""",
        parameters,
    )
    return [
        Item(id, split, Problem(name, question, json.loads(answer), *texts))
        for id, split, name, question, answer, *texts in rows
    ]


def splits_of(workspace: Workspace, run_id: int) -> list[str]:
    """`eval` and `train` come first."""
    rows = workspace.rows("SELECT DISTINCT split FROM items WHERE run_id = ?", run_id)
    return sorted((row["split"] for row in rows), key=lambda split: (split not in ("eval", "train"), split))


def require_split(workspace: Workspace, run_id: int, split: str) -> str:
    if split not in (splits := splits_of(workspace, run_id)):
        raise UserError(f"the run has no split {split!r}; it has {', '.join(splits) or 'none'}")
    return split


def read_item(workspace: Workspace, item_id: int) -> Item:
    for item in read_items(workspace, "items.id = ?", item_id):
        return item
    raise UserError("the item's run has been deleted")
