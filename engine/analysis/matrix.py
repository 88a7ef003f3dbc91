"""The item × checkpoint matrix of one split of a run."""

from collections import defaultdict
from dataclasses import dataclass

from engine.analysis.transitions import chance_of_change, classify, is_unambiguous
from engine.errors import UserError
from engine.store.workspace import Workspace

_PREVIEW_CHARACTERS = 160


@dataclass(slots=True)
class MatrixRow:
    item_id: int
    id: str
    question: str
    """Its opening only."""
    correct: list[list[bool]]
    """For each checkpoint, for each replicate."""
    finished: list[list[bool]]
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


def read_matrix(
    workspace: Workspace, run_id: int, split: str, before: int | None = None, after: int | None = None
) -> Matrix:
    """Classifies each item between two checkpoints: by default the first and the last."""
    # One string an item: making a Python tuple of every attempt would take most of the time.
    items = workspace.connection.execute(
        f"""SELECT items.id, name, substr(question, 1, {_PREVIEW_CHARACTERS}),
                   (SELECT group_concat(checkpoint * 4 + correct * 2 + (finish = 'stop')) FROM (
                        SELECT checkpoint, correct, finish FROM attempts
                        WHERE item_id = items.id ORDER BY checkpoint, replicate))
            FROM items JOIN problems ON problems.id = problem_id
            WHERE run_id = ? AND split = ? ORDER BY items.id""",
        [run_id, split],
    ).fetchall()
    answered = [
        (id, name, text, list(map(int, codes.split(",")))) for id, name, text, codes in items if codes
    ]
    checkpoints = sorted({code >> 2 for code in set().union(*(codes for *_, codes in answered))})
    column = {checkpoint: index for index, checkpoint in enumerate(checkpoints)}
    if not checkpoints:
        return Matrix(split, [], 0, 0, [], Flips(0, 0, 0), None)
    before, after = checkpoints[0] if before is None else before, checkpoints[-1] if after is None else after
    if before not in column or after not in column or before > after:
        raise UserError(f"choose two checkpoints, in order, of {', '.join(map(str, checkpoints))}")
    error_types, trained = _diagnosed(workspace, run_id, split)
    rows, ends = [], []
    for item_id, name, question, codes in answered:
        correct: list[list[bool]] = [[] for _ in checkpoints]
        finished: list[list[bool]] = [[] for _ in checkpoints]
        for code in codes:
            correct[column[code >> 2]].append(code & 2 > 0)
            finished[column[code >> 2]].append(code & 1 > 0)
        span = correct[column[before] : column[after] + 1]
        transition = classify(span) if any(span) else "unstable"
        clear = is_unambiguous(span[0], span[-1])
        types = sorted(error_types.get(item_id, ()))
        rows.append(
            MatrixRow(
                item_id, name, question, correct, finished, transition, clear, types, item_id in trained
            )
        )
        if before != after and span[0] and span[-1]:
            ends.append((len(span[0]), len(span[-1]), sum(span[0]) + sum(span[-1])))
    transitions = [row.transition for row in rows]
    flips = Flips(
        transitions.count("wrong-to-right"),
        transitions.count("right-to-wrong"),
        sum(r.unambiguous for r in rows),
    )
    replicated = any(first + last > 2 for first, last, _ in ends)
    by_chance = (
        Flips(*map(sum, zip(*(chance_of_change(*end) for end in ends), strict=True))) if replicated else None
    )
    return Matrix(split, checkpoints, before, after, rows, flips, by_chance)


def _diagnosed(workspace: Workspace, run_id: int, split: str) -> tuple[dict[int, set[str]], set[int]]:
    error_types, trained = defaultdict(set), set()
    sql = """SELECT item_id, error_type, attempt_id IN (SELECT attempt_id FROM windows)
             FROM items JOIN attempts ON item_id = items.id JOIN diagnoses ON attempt_id = attempts.id
             WHERE run_id = ?"""
    rows = workspace.connection.execute(f"{sql} AND split = 'train'", [run_id]) if split == "train" else []
    for item_id, error_type, was_trained in rows:
        error_types[item_id].add(error_type or "unlocated")
        if was_trained:
            trained.add(item_id)
    return error_types, trained
