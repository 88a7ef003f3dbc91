"""A run's metrics as curves. A long one is binned so that a one-step spike still shows."""

import math
from typing import NamedTuple

from engine.store.workspace import Workspace

STEP_METRICS = ("kl", "grad_norm", "entropy", "window_tokens", "prefix_age", "seconds")
_EPOCH_METRICS = (
    "accuracy",
    "dev_accuracy",
    "untrained_accuracy",
    "completion_rate",
    "mean_tokens",
    "fixed_kl",
)
_MOST_POINTS = 500


class Point(NamedTuple):
    """The values from `x` to `last_x`. One that is not finite anywhere in there makes `mean` NaN."""

    x: int
    last_x: int
    mean: float
    low: float
    high: float


Curves = dict[str, list[Point]]


class Stamp(NamedTuple):
    """Changes whenever a run's curves do."""

    steps: int
    scores: int


def curves_stamp(workspace: Workspace, run_id: int) -> Stamp:
    steps = workspace.value("SELECT max(step) FROM steps WHERE run_id = ?", run_id)
    sql = """SELECT count(accuracy) + count(fixed_kl)
                    + (SELECT count(*) FROM runs WHERE parent_id = :run AND state = 'done')
             FROM checkpoints WHERE run_id = :run"""
    return Stamp(steps or 0, workspace.connection.execute(sql, {"run": run_id}).fetchone()[0])


def read_curves(workspace: Workspace, run_id: int) -> Curves:
    rows = workspace.rows("SELECT * FROM checkpoints WHERE run_id = ? ORDER BY epoch", run_id)
    by_epoch = {
        name: [
            Point(row["epoch"], row["epoch"], *[_finite(row[name])] * 3)
            for row in rows
            if row[name] is not None
        ]
        for name in _EPOCH_METRICS
    }
    return by_epoch | _step_curves(workspace, run_id)


def _step_curves(workspace: Workspace, run_id: int) -> Curves:
    last = workspace.value("SELECT max(step) FROM steps WHERE run_id = ?", run_id) or 0
    width = max(1, math.ceil(last / _MOST_POINTS))
    columns = ", ".join(f"count({name}), avg({name}), min({name}), max({name})" for name in STEP_METRICS)
    # A query a bin walks the primary key; one GROUP BY would sort every row first.
    sql = f"SELECT count(*), {columns} FROM steps WHERE run_id = ? AND step BETWEEN ? AND ?"
    curves: Curves = {name: [] for name in STEP_METRICS}
    for first in range(1, last + 1, width):
        end = min(first + width - 1, last)
        steps, *cells = workspace.connection.execute(sql, [run_id, first, end]).fetchone()
        for index, name in enumerate(STEP_METRICS if steps else ()):
            count, mean, low, high = cells[4 * index : 4 * index + 4]
            curves[name].append(
                Point(first, end, _finite(mean if count == steps else None), _finite(low), _finite(high))
            )
    return curves


def _finite(value: float | None) -> float:
    return value if value is not None and math.isfinite(value) else math.nan
