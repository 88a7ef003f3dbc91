"""Reads a run's problems back."""

import json
from dataclasses import dataclass
from typing import Any

from engine.problems.problem import Problem
from engine.store.workspace import Workspace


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
