"""One item of a run: its attempts, and all that was recorded about any one of them."""

import json
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError, nearest
from engine.store.items import Item, read_items
from engine.store.marks import read_step_verdict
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
    step_is_right: bool | None
    """The user's verdict."""
    origin: Origin | None
    """None where nothing needed locating."""


@dataclass(frozen=True)
class Window:
    step: int
    cut_tokens: int
    cut_offset: int
    depth: float
    """The share of the trace's tokens that lie before the cut."""
    prefix_age: int
    window_age: int | None
    on_policy: bool
    hint: str
    teacher_text: str
    pieces: list[str]
    kl: list[float | None]
    chosen: list[bool]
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
    tokens: int | None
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


@dataclass(frozen=True)
class Probe:
    id: int
    lead_in: str
    continuations: list[str]
    probabilities: dict[str, list[float]]
    """By epoch, one for each continuation."""


def probes(workspace: Workspace, item_id: int) -> list[Probe]:
    sql = "SELECT errand_id, lead_in, continuations, probabilities FROM probes WHERE item_id = ? ORDER BY 1"
    rows = workspace.connection.execute(sql, [item_id])
    return [Probe(id, lead_in, *map(json.loads, lists)) for id, lead_in, *lists in rows]


def same_problem(workspace: Workspace, key: str) -> list[tuple[int, str, int]]:
    """The id and name of each run that has answered this problem, with its item for it."""
    return workspace.connection.execute(
        """SELECT run_id, runs.name, min(items.id) FROM problems JOIN items ON problem_id = problems.id
           JOIN runs ON runs.id = run_id
           WHERE key = ? AND EXISTS (SELECT 1 FROM attempts WHERE item_id = items.id) GROUP BY run_id""",
        [key],
    ).fetchall()


def pick(found: list[Outcome], checkpoint: int | None, replicate: int | None = None) -> Outcome:
    """Of those at the checkpoint, if one is named: the first that was trained on, or wrong, or the first."""
    fitting = [o for o in found if checkpoint in (None, o.checkpoint) and replicate in (None, o.replicate)]
    if not fitting:
        made = ", ".join(map(str, sorted({outcome.checkpoint for outcome in found})))
        raise UserError(
            f"there is no such attempt; the item has attempts at checkpoints: {made or 'none yet'}"
        )
    return max(fitting, key=lambda outcome: (outcome.trained, not outcome.correct))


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
            step_is_right=read_step_verdict(workspace, attempt_id),
            origin=row["generation_id"] and _origin(workspace, row["generation_id"]),
        )
    return None


def _window(workspace: Workspace, attempt_id: int, trace_tokens: int) -> Window | None:
    plain = ("step", "cut_tokens", "cut_offset", "prefix_age", "window_age", "hint", "teacher_text")
    for row in workspace.rows(
        "SELECT * FROM windows NATURAL JOIN window_policies WHERE attempt_id = ?", attempt_id
    ):
        return Window(
            **{name: row[name] for name in plain},
            **{
                name: json.loads(row[name])
                for name in ("pieces", "kl", "chosen", "student_top", "teacher_top")
            },
            depth=row["cut_tokens"] / max(trace_tokens, 1),
            on_policy=bool(row["on_policy"]),
            origin=_origin(workspace, row["generation_id"]),
        )
    return None


def _origin(workspace: Workspace, generation_id: int) -> Origin:
    sql = "SELECT model_revision, adapter, sampler, seed, sampling FROM generations WHERE id = ?"
    [row] = workspace.rows(sql, generation_id)
    return Origin(**row | {"sampling": json.loads(row["sampling"])})
