"""How a run's traces change in manner from checkpoint to checkpoint, and which errors get fixed."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from engine.problems.wording import HEDGES, count_hedges, task_pieces
from engine.store.runs import stored_settings
from engine.store.workspace import Workspace

_QUARTERS = 4


@dataclass(frozen=True)
class EpochDrift:
    epoch: int
    mean_tokens: float | None
    hedges_per_1000_tokens: float | None
    answer_depth: float | None
    """How far into the trace the final answer first appears, as a share of its characters."""
    style_kl_share: float | None
    style_token_share: float | None


@dataclass(frozen=True)
class FixRate:
    depth: tuple[float, float]
    trained: int
    fixed: int


@dataclass(frozen=True)
class Drift:
    hedges: str
    epochs: list[EpochDrift]
    fix_rates: list[FixRate]
    fixed_by_chance: float | None
    """How often the base model, wrong on a held-out problem, is right in another replicate."""


def read_drift(workspace: Workspace, run_id: int, hedges: str | None = None) -> Drift:
    own = stored_settings(workspace, run_id).get("drift", {}).get("hedges", HEDGES)
    hedges = own if hedges is None else hedges
    # Those of the run's own list were counted as each answer was made. Others take a pass over every trace.
    workspace.connection.create_function("count_hedges", 1, lambda text: count_hedges(text, hedges))
    counted = (
        "hedges" if hedges == own else "(SELECT count_hedges(text) FROM generations WHERE id = generation_id)"
    )
    rows = workspace.connection.execute(
        f"""SELECT checkpoint, avg(nullif(tokens, 0)), 1000.0 * sum(iif(tokens, {counted}, 0)) / sum(tokens),
                   avg(answer_depth)
            FROM items JOIN attempts ON item_id = items.id
            WHERE run_id = ? AND split = 'eval' GROUP BY 1 ORDER BY 1""",
        [run_id],
    )
    styles = _style_shares(workspace, run_id, hedges)
    epochs = [EpochDrift(*row, *styles.get(row[0], (None, None))) for row in rows]
    sql = """SELECT avg(other.correct) FROM items JOIN attempts AS failed ON failed.item_id = items.id
             JOIN attempts AS other ON (other.item_id, other.checkpoint) = (items.id, 0)
             WHERE other.id != failed.id
               AND run_id = ? AND split = 'eval' AND failed.checkpoint = 0 AND NOT failed.correct"""
    return Drift(hedges, epochs, _fix_rates(workspace, run_id), workspace.value(sql, run_id))


def _style_shares(workspace: Workspace, run_id: int, hedges: str) -> dict[int, tuple[float | None, float]]:
    tokens: dict[int, list[tuple[bool, float]]] = defaultdict(list)
    for epoch, pieces, kl in workspace.connection.execute(
        """SELECT checkpoint + 1, pieces, kl FROM items JOIN attempts ON item_id = items.id
           JOIN windows ON attempt_id = attempts.id WHERE run_id = ?""",
        [run_id],
    ):
        tokens[epoch] += zip(
            task_pieces(json.loads(pieces), hedges), (each or 0 for each in json.loads(kl)), strict=True
        )
    shares = {}
    for epoch, pairs in tokens.items():
        style, total = [kl for is_task, kl in pairs if not is_task], sum(kl for _, kl in pairs)
        shares[epoch] = (sum(style) / total if total else None, len(style) / len(pairs))
    return shares


def _fix_rates(workspace: Workspace, run_id: int) -> list[FixRate]:
    """A trained attempt is fixed if the item's next one is right. Those with no next one are left out."""
    rows = workspace.connection.execute(
        f"""SELECT min({_QUARTERS} * cut_tokens / max(failed.tokens, 1), {_QUARTERS - 1}),
                   (SELECT correct FROM attempts WHERE item_id = items.id
                    AND checkpoint = failed.checkpoint + 1 ORDER BY replicate) AS fixed
            FROM items JOIN attempts AS failed ON item_id = items.id JOIN windows ON attempt_id = failed.id
            WHERE run_id = ? AND NOT failed.correct AND fixed NOTNULL""",
        [run_id],
    )
    counts = Counter(rows)
    return [
        FixRate(
            (quarter / _QUARTERS, (quarter + 1) / _QUARTERS),
            counts[quarter, 0] + counts[quarter, 1],
            counts[quarter, 1],
        )
        for quarter in range(_QUARTERS)
    ]
