"""What goes into a comparison: a run's held-out results at one checkpoint."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.errors import UserError
from engine.spec.dotted import flatten
from engine.spec.incidental import INCIDENTAL
from engine.store.runs import Run, find_run, list_runs, study_runs
from engine.store.workspace import Workspace

_MOST_COMPARED = 30


class Tally(NamedTuple):
    id: str
    answers: int
    right: int
    finished: int
    mean_tokens: float | None


@dataclass(frozen=True)
class Entry:
    name: str
    run: Run
    epoch: int
    tallies: dict[str, Tally]
    """By the problem's content."""
    settings: dict[str, Any]
    """By dotted key."""
    made_with: dict[str, str]
    """Its sampler, dtype and code versions, and the like."""


def find_entry(workspace: Workspace, name: str, split: str = "eval") -> Entry:
    """`RUN` is its last checkpoint. `RUN@2` and `RUN@base` name another."""
    run_name, at, epoch = name.partition("@")
    if at and not (epoch.isdecimal() or epoch == "base"):
        raise UserError(f"{name}: after @ comes an epoch's number, or base")
    return read_entry(
        workspace, find_run(workspace, run_name), int(epoch.replace("base", "0")) if at else None, split
    )


def read_entry(workspace: Workspace, run: Run, epoch: int | None = None, split: str = "eval") -> Entry:
    chosen = (run.evaluated_epoch or 0) if epoch is None else epoch
    rows = workspace.connection.execute(
        """SELECT key, min(name), count(*), sum(correct), sum(finish = 'stop'), avg(tokens)
           FROM items JOIN attempts ON item_id = items.id JOIN problems ON problems.id = problem_id
           WHERE run_id = ? AND split = ? AND checkpoint = ? GROUP BY key ORDER BY min(items.id)""",
        [run.id, split, chosen],
    ).fetchall()
    if not rows:
        raise UserError(f"{run.name} has no results on {split} at checkpoint {chosen}")
    [record] = workspace.rows(
        "SELECT settings, sampler, dtype, model_revision, versions FROM runs WHERE id = ?", run.id
    )
    settings = flatten(json.loads(record["settings"]))
    name = run.name if epoch is None else f"{run.name}@{epoch or 'base'}"
    tallies = {key: Tally(*tally) for key, *tally in rows}
    made_with = {
        "samplers": record["sampler"],
        "dtypes": record["dtype"],
        "model revisions": record["model_revision"],
    }
    made_with |= {
        f"versions of {package}": v for package, v in json.loads(record["versions"] or "{}").items()
    }
    return Entry(
        name, run, chosen, tallies, settings, {what: value for what, value in made_with.items() if value}
    )


def group_by_arm(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Trained runs that differ in nothing but their seed are one arm. A seed counts once."""
    arms: list[list[Entry]] = []
    for entry in entries:
        home = next((arm for arm in arms if all(_is_another_seed(entry, other) for other in arm)), None)
        if home:
            home.append(entry)
        else:
            arms.append([entry])
    return arms


def _is_another_seed(one: Entry, other: Entry) -> bool:
    differing = [
        key
        for key, value in one.settings.items()
        if value != other.settings.get(key) and key not in INCIDENTAL
    ]
    return (
        differing == ["seed"] and one.epoch == other.epoch > 0 and one.tallies.keys() == other.tallies.keys()
    )


def comparable_runs(workspace: Workspace, run: Run) -> list[Run]:
    """Its study; or else the run and the latest others on its held-out problems, oldest first."""
    if run.study:
        return [each for each in study_runs(workspace, run.study) if each.accuracy is not None]
    shares_problems = """json_extract(data_fingerprint, '$.eval')
                         = (SELECT json_extract(data_fingerprint, '$.eval') FROM runs WHERE id = ?)"""
    found = [each for each in list_runs(workspace, shares_problems, run.id) if each.accuracy is not None]
    return [each for rank, each in enumerate(found) if rank < _MOST_COMPARED or each.id == run.id][::-1]


def find_entries(workspace: Workspace, names: Sequence[str], base: bool, split: str = "eval") -> list[Entry]:
    """With `base`, or for a single run or study, the first run's base model leads, if the run has trained."""
    entries = []
    for name in names:
        members = [run for run in study_runs(workspace, name) if run.accuracy is not None]
        entries += [read_entry(workspace, run, split=split) for run in members] or [
            find_entry(workspace, name, split)
        ]
    if (base or len(names) == 1) and entries[0].epoch:
        entries.insert(0, read_entry(workspace, entries[0].run, 0, split))
    return entries
