"""One item of a run: its attempts, and all that was recorded about any one of them."""

import json
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError, nearest
from engine.store.items import Item, read_items
from engine.store.workspace import Workspace

Candidates = list[list[tuple[str, float | None]]]


@dataclass(frozen=True)
class Origin:
    """Who sampled a sequence."""

    model_revision: str
    adapter: str
    sampler: str
    seed: int
    sampling: dict[str, Any]


@dataclass(frozen=True)
class Diagnosis:
    step: int | None
    error_type: str | None
    hint: str
    gives_answer: bool
    dropped: str | None
    reply: str
    origin: Origin


@dataclass(frozen=True)
class Window:
    step: int
    cut_tokens: int
    cut_offset: int
    depth: float
    """The share of the trace's tokens that lie before the cut."""
    prefix_age: int
    window_age: int
    on_policy: bool
    hint: str
    teacher_text: str
    pieces: list[str]
    kl: list[float | None]
    student_top: Candidates
    teacher_top: Candidates
    origin: Origin

    @property
    def peak(self) -> int:
        """The position with the highest KL."""
        return max(range(len(self.kl)), key=lambda position: self.kl[position] or 0)


@dataclass(frozen=True)
class Outcome:
    id: int
    checkpoint: int
    replicate: int
    correct: bool
    finish: str
    trained: bool


@dataclass(frozen=True)
class Attempt:
    id: int
    checkpoint: int
    replicate: int
    correct: bool
    finish: str
    tokens: int
    extracted: str | None
    text: str
    answer_start: int
    steps: list[tuple[int, int]]
    origin: Origin
    diagnosis: Diagnosis | None
    window: Window | None

    @property
    def step_texts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.steps]

    @property
    def final_answer(self) -> str:
        """What follows the reasoning. Empty where the steps are themselves the answer."""
        return (
            self.text[self.answer_start :].strip()
            if self.steps and self.answer_start >= self.steps[-1][1]
            else ""
        )


def find_item(workspace: Workspace, run_id: int, name: str, split: str | None = None) -> Item:
    """Where several splits have an item of this name, a held-out one comes first."""
    for item in read_items(
        workspace, "run_id = ? AND name = ? AND split = coalesce(?, split)", run_id, name, split
    ):
        return item
    names = workspace.rows(
        "SELECT name FROM items WHERE run_id = ? AND split = coalesce(?, split)", run_id, split
    )
    raise UserError(
        f"the run has no item {name!r}; the nearest is {nearest(name, (row['name'] for row in names))}"
    )


def outcomes(workspace: Workspace, item_id: int) -> list[Outcome]:
    rows = workspace.connection.execute(
        """SELECT id, checkpoint, replicate, correct, finish, id IN (SELECT attempt_id FROM windows)
           FROM attempts WHERE item_id = ? ORDER BY checkpoint, replicate""",
        [item_id],
    )
    return [
        Outcome(id, at, replicate, bool(right), finish, bool(trained))
        for id, at, replicate, right, finish, trained in rows
    ]


def read_attempt(workspace: Workspace, attempt_id: int) -> Attempt:
    rows = workspace.rows(
        """SELECT attempts.*, text FROM attempts JOIN generations ON generations.id = generation_id
           WHERE attempts.id = ?""",
        attempt_id,
    )
    if not rows:
        raise UserError("that attempt is gone: its epoch is being redone, or its run was deleted")
    [row] = rows
    return Attempt(
        **{
            name: row[name]
            for name in ("id", "checkpoint", "replicate", "finish", "tokens", "extracted", "text")
        },
        correct=bool(row["correct"]),
        answer_start=row["answer_start"],
        steps=[(start, end) for start, end in json.loads(row["steps"])],
        origin=_origin(workspace, row["generation_id"]),
        diagnosis=_diagnosis(workspace, attempt_id),
        window=_window(workspace, attempt_id, row["tokens"]),
    )


def _diagnosis(workspace: Workspace, attempt_id: int) -> Diagnosis | None:
    for row in workspace.rows("SELECT * FROM diagnoses WHERE attempt_id = ?", attempt_id):
        return Diagnosis(
            **{name: row[name] for name in ("step", "error_type", "hint", "dropped", "reply")},
            gives_answer=bool(row["gives_answer"]),
            origin=_origin(workspace, row["generation_id"]),
        )
    return None


def _window(workspace: Workspace, attempt_id: int, trace_tokens: int) -> Window | None:
    plain = ("step", "cut_tokens", "cut_offset", "prefix_age", "window_age", "hint", "teacher_text")
    for row in workspace.rows("SELECT * FROM windows WHERE attempt_id = ?", attempt_id):
        return Window(
            **{name: row[name] for name in plain},
            **{name: json.loads(row[name]) for name in ("pieces", "kl", "student_top", "teacher_top")},
            depth=row["cut_tokens"] / max(trace_tokens, 1),
            on_policy=row["window_age"] == 0,
            origin=_origin(workspace, row["generation_id"]),
        )
    return None


def _origin(workspace: Workspace, generation_id: int) -> Origin:
    sql = "SELECT model_revision, adapter, sampler, seed, sampling FROM generations WHERE id = ?"
    [row] = workspace.rows(sql, generation_id)
    return Origin(**row | {"sampling": json.loads(row["sampling"])})
