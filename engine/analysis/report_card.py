"""A run at a glance: its checkpoints, funnels and alerts."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from engine.analysis.funnel import Funnel, funnel
from engine.store.runs import Run, adapter_path
from engine.store.workspace import Workspace


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    accuracy: float
    completion_rate: float
    mean_tokens: float
    kl: float | None
    fixed_kl: float | None
    dev_accuracy: float | None
    untrained_accuracy: float | None
    """On held-out problems of the families that were left out of training."""
    adapter: str | None


@dataclass(frozen=True)
class Alert:
    epoch: int
    kind: str
    message: str


def checkpoints(workspace: Workspace, run: Run) -> list[Checkpoint]:
    """Those that have been evaluated."""
    rows = workspace.rows(
        """SELECT epoch, accuracy, completion_rate, mean_tokens, kl, fixed_kl,
                  dev_accuracy, untrained_accuracy
           FROM checkpoints WHERE run_id = ? AND accuracy NOTNULL ORDER BY epoch""",
        run.id,
    )
    return [
        Checkpoint(**row, adapter=str(adapter_path(workspace, run, row["epoch"])) if row["epoch"] else None)
        for row in rows
    ]


def alerts(workspace: Workspace, run: Run) -> list[Alert]:
    """The latest of each kind, newest first."""
    sql = (
        "SELECT max(epoch) AS epoch, kind, message FROM alerts WHERE run_id = ? GROUP BY kind ORDER BY 1 DESC"
    )
    return [Alert(**row) for row in workspace.rows(sql, run.id)]


def latest_funnel(workspace: Workspace, run: Run) -> Funnel | None:
    """This epoch's, or the last one's while this one's attempts are still being made."""
    funnels = (funnel(workspace, run.id, epoch) for epoch in range(run.epoch or 0, 0, -1))
    return next((counts for counts in funnels if counts.attempted), None)


def on_policy_share(workspace: Workspace, run: Run) -> float | None:
    """Of the windows trained on. It comes from the records of who sampled them, not from the settings."""
    share: float | None = workspace.value(
        "SELECT avg(on_policy) FROM window_policies WHERE run_id = ?", run.id
    )
    return share


def sampler_and_gap(workspace: Workspace, run: Run) -> tuple[str | None, float | None]:
    """The gap is the widest that a probe found between the sampler and the trainer."""
    sql = """SELECT sampler, (SELECT max(gap) FROM sampler_checks WHERE run_id = runs.id)
             FROM runs WHERE id = ?"""
    sampler, gap = workspace.connection.execute(sql, [run.id]).fetchone()
    return sampler, gap


def report_card(workspace: Workspace, run: Run) -> dict[str, Any]:
    sql = """SELECT model_revision, device, dtype, sampler, versions, data_fingerprint, settings
             FROM runs WHERE id = ?"""
    [record] = workspace.rows(sql, run.id)
    record |= {
        name: json.loads(record[name] or "{}") for name in ("versions", "data_fingerprint", "settings")
    }
    return {
        **asdict(run),
        "folder": str(workspace.root / run.folder),
        "checkpoints": [asdict(checkpoint) for checkpoint in checkpoints(workspace, run)],
        "funnels": [asdict(funnel(workspace, run.id, epoch)) for epoch in range(1, (run.epoch or 0) + 1)],
        "alerts": [asdict(alert) for alert in alerts(workspace, run)],
        "sampler_gap": sampler_and_gap(workspace, run)[1],
        "on_policy": on_policy_share(workspace, run),
        **record,
    }
