"""How a run's traces change in manner from checkpoint to checkpoint, and which errors get fixed."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from engine.problems.wording import HEDGES, hedge_pattern, task_pieces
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
    if hedges is None:
        hedges = stored_settings(workspace, run_id).get("drift", {}).get("hedges", HEDGES)
    pattern, styles = hedge_pattern(hedges), _style_shares(workspace, run_id, hedges)
    hedged, tokens, depths = Counter[int](), defaultdict(list), defaultdict(list)
    traces = workspace.connection.execute(
        """SELECT checkpoint, tokens, extracted, text FROM items JOIN attempts ON item_id = items.id
           JOIN generations ON generations.id = generation_id WHERE run_id = ? AND split = 'eval'""",
        [run_id],
    )
    seen = set()
    for epoch, count, extracted, text in traces:
        seen.add(epoch)
        if count:
            hedged[epoch] += len(pattern.findall(text.lower()))
            tokens[epoch].append(count)
        if extracted and (depth := answer_depth(text, extracted)) is not None:
            depths[epoch].append(depth)
    epochs = [
        EpochDrift(
            epoch,
            fmean(tokens[epoch]) if tokens[epoch] else None,
            1000 * hedged[epoch] / sum(tokens[epoch]) if tokens[epoch] else None,
            fmean(depths[epoch]) if depths[epoch] else None,
            *styles.get(epoch, (None, None)),
        )
        for epoch in sorted(seen)
    ]
    sql = """SELECT avg(other.correct) FROM items JOIN attempts AS failed ON failed.item_id = items.id
             JOIN attempts AS other ON (other.item_id, other.checkpoint) = (items.id, 0)
             WHERE other.id != failed.id
               AND run_id = ? AND split = 'eval' AND failed.checkpoint = 0 AND NOT failed.correct"""
    return Drift(hedges, epochs, _fix_rates(workspace, run_id), workspace.value(sql, run_id))


def answer_depth(text: str, extracted: str) -> float | None:
    """Finds the same number, whatever its commas and trailing zeros, and not as part of a longer one."""
    number = re.search(r"\d+(?:\.\d*[1-9])?", extracted.replace(",", ""))
    if number is None:
        return None
    text, digits = re.sub(r",(?=\d{3})", "", text), re.escape(number[0])
    zeros = "0*" if "." in number[0] else r"(?:\.0+)?"
    # The digits come first, which lets the search skip ahead to them.
    found = re.search(rf"{digits}(?<![\d.]{digits}){zeros}(?!\.?\d)", text)
    return found.end() / len(text) if found else None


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
