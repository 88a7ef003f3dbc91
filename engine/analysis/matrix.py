"""The item × checkpoint matrix of one split of a run."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from engine.analysis.transitions import chance_of_change, classify, is_unambiguous
from engine.errors import UserError
from engine.store.workspace import Workspace

_PREVIEW_CHARACTERS = 160

Marks = tuple[bool, ...]


@dataclass(slots=True)
class MatrixRow:
    item_id: int
    id: str
    question: str
    """Its opening only."""
    mean_tokens: float | None
    marked: bool
    note: str
    correct: list[Marks]
    """For each checkpoint, for each replicate."""
    finished: list[Marks]
    transition: str
    unambiguous: bool
    error_types: list[str]
    trained: bool


@dataclass(frozen=True)
class Flips:
    gained: float
    lost: float
    unambiguous: float


@dataclass(frozen=True)
class Matrix:
    split: str
    checkpoints: list[int]
    before: int
    after: int
    rows: list[MatrixRow]
    flips: Flips
    by_chance: Flips | None
    """What resampling alone gives. Unknown with a single answer on each side."""


def matrix_stamp(workspace: Workspace, run_id: int) -> object:
    """Changes whenever the run's matrices do, but for marks."""
    return workspace.connection.execute(
        """SELECT (SELECT max(id) FROM attempts), (SELECT max(attempt_id) FROM diagnoses), max(step)
           FROM steps WHERE run_id = ?""",
        [run_id],
    ).fetchone()


def read_matrix(
    workspace: Workspace, run_id: int, split: str, before: int | None = None, after: int | None = None
) -> Matrix:
    """Classifies each item between two checkpoints: by default the first and the last."""
    cells = _cells(workspace, run_id, split)
    checkpoints = sorted(set().union(*cells.values()))
    if not checkpoints:
        return Matrix(split, [], 0, 0, [], Flips(0, 0, 0), None)
    before, after = checkpoints[0] if before is None else before, checkpoints[-1] if after is None else after
    if before not in checkpoints or after not in checkpoints or before > after:
        raise UserError(f"choose two checkpoints, in order, of {', '.join(map(str, checkpoints))}")
    compared = slice(checkpoints.index(before), checkpoints.index(after) + 1)
    error_types, trained = _diagnosed(workspace, run_id) if split == "train" else ({}, set())
    items = workspace.connection.execute(
        f"""SELECT items.id, name, substr(question, 1, {_PREVIEW_CHARACTERS}),
                   (SELECT avg(tokens) FROM attempts WHERE item_id = items.id AND checkpoint = ?),
                   marked, note
            FROM items JOIN problems ON problems.id = problem_id LEFT JOIN marks ON marks.item_id = items.id
            WHERE run_id = ? AND split = ? ORDER BY items.id""",
        [after, run_id, split],
    )
    rows, ends = [], []
    for id, name, question, tokens, marked, note in (item for item in items if item[0] in cells):
        letters = [cells[id].get(checkpoint, "") for checkpoint in checkpoints]
        correct, finished = list(map(_correct, letters)), list(map(_finished, letters))
        span = correct[compared]
        change = classify(span) if any(span) else "unstable", is_unambiguous(span[0], span[-1])
        diagnosed = sorted(error_types.get(id, ())), id in trained
        rows.append(
            MatrixRow(
                id, name, question, tokens, bool(marked), note or "", correct, finished, *change, *diagnosed
            )
        )
        if before != after and span[0] and span[-1]:
            ends.append((len(span[0]), len(span[-1]), sum(span[0]) + sum(span[-1])))
    changes = [row.transition for row in rows]
    flips = Flips(
        changes.count("wrong-to-right"), changes.count("right-to-wrong"), sum(r.unambiguous for r in rows)
    )
    chances = zip(*(chance_of_change(*end) for end in ends), strict=True)
    replicated = any(first + last > 2 for first, last, _ in ends)
    return Matrix(
        split, checkpoints, before, after, rows, flips, Flips(*map(sum, chances)) if replicated else None
    )


def _cells(workspace: Workspace, run_id: int, split: str) -> dict[int, dict[int, str]]:
    """By item and checkpoint, a letter a replicate: right, wrong or unfinished."""
    cells: dict[int, dict[int, str]] = defaultdict(dict)
    for item_id, checkpoint, letter in workspace.connection.execute(
        """SELECT item_id, checkpoint, CASE WHEN correct THEN 'r' WHEN finish = 'stop' THEN 'w' ELSE 'u' END
           FROM attempts INDEXED BY attempts_outcomes
           WHERE item_id IN (SELECT id FROM items WHERE run_id = ? AND split = ?)
           ORDER BY item_id, checkpoint, replicate""",
        [run_id, split],
    ):
        cells[item_id][checkpoint] = cells[item_id].get(checkpoint, "") + letter
    return cells


@cache
def _correct(letters: str) -> Marks:
    return tuple(letter == "r" for letter in letters)


@cache
def _finished(letters: str) -> Marks:
    return tuple(letter != "u" for letter in letters)


def _diagnosed(workspace: Workspace, run_id: int) -> tuple[dict[int, set[str]], set[int]]:
    error_types, trained = defaultdict(set), set()
    for item_id, error_type, was_trained in workspace.connection.execute(
        """SELECT item_id, CASE WHEN diagnoses.generation_id THEN coalesce(error_type, 'unlocated') END,
                  attempt_id IN (SELECT attempt_id FROM windows)
           FROM items JOIN attempts ON item_id = items.id JOIN diagnoses ON attempt_id = attempts.id
           WHERE run_id = ? AND split = 'train'""",
        [run_id],
    ):
        if error_type:
            error_types[item_id].add(error_type)
        if was_trained:
            trained.add(item_id)
    return error_types, trained
