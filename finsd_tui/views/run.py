"""A run in a line, and in a few."""

import time
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich.text import Text

from engine.analysis.funnel import Funnel
from engine.analysis.report_card import Alert, Checkpoint
from engine.store.runs import Run
from finsd_tui.views.blocks import Block, Paragraph, table
from finsd_tui.views.numbers import checkpoint_name, counted, duration, percent, points, short
from finsd_tui.views.text import cell, literal, one_line

_MARKS = {
    "queued": ("◌", "dim"),
    "running": ("●", "cyan"),
    "done": ("✓", "green"),
    "stopped": ("■", "yellow"),
    "failed": ("✗", "red"),
    "lost": ("?", "red"),
}
_SCORE_WIDTH = 15
_BAR_WIDTH = 20


def status(run: Run) -> str:
    if run.stop_requested:
        return "stopping"
    if run.state == "queued":
        return f"queued: waiting for {run.waiting_for}" if run.waiting_for else "queued"
    if run.state == "running":
        if run.phase == "loading":
            return "loading the model"
        where = f"epoch {run.epoch}" + f"/{run.epochs}" * (run.kind == "train") if run.epoch else "base"
        return f"{where}  {run.phase} {run.done}/{run.total}"
    if run.cause:
        return f"{run.state}: {run.cause}"
    return f"stopped in epoch {run.epoch or 0}/{run.epochs}" if run.state == "stopped" else run.state


def pace(run: Run) -> str:
    rate = f"{short(run.tokens_per_second)} tokens/s" if run.tokens_per_second else ""
    left = f"{duration(run.seconds_left)} left" if run.seconds_left is not None else ""
    return "  ".join(filter(None, (rate, left)))


def name_width(runs: Sequence[Run], width: int) -> int:
    return min(max((Text(run.name).cell_len for run in runs), default=0), max(2 * width // 5, 12))


def study_brackets(runs: Sequence[Run]) -> dict[int, str]:
    """By run id, the piece of a bracket down the side of its study."""
    brackets: dict[int, str] = {}
    for study, group in groupby(runs, lambda run: run.study):
        ids = [run.id for run in group] if study else []
        brackets |= dict(zip(ids, ["┌", *"│" * (len(ids) - 2), "└"] if ids[1:] else "╶", strict=False))
    return brackets


def run_line(run: Run, names: int, width: int) -> Text:
    mark, colour = _MARKS[run.state]
    doing = status(run)
    if run.seconds_left is not None:
        doing += f"  {duration(run.seconds_left)} left"
    elif run.tokens_per_second:
        # Until a first answer ends, nothing else shows that a slow model is at work.
        doing += f"  {pace(run)}"
    elif run.ended_at and not run.cause:
        doing += time.strftime("  %b %d %H:%M", time.localtime(run.ended_at))
    return Text.assemble(
        (f"{mark} ", colour),
        cell(literal(run.name, "bold"), names),
        "  ",
        cell(literal(doing.replace("\n", " "), "red" if run.cause else ""), width - names - _SCORE_WIDTH - 4),
        cell(_score(run), _SCORE_WIDTH, right=True),
    )


def _score(run: Run) -> Text:
    warning = Text("! " if run.alert_count else "", "bold yellow")
    if run.accuracy is None or run.base_accuracy is None:
        return warning
    gain = run.accuracy - run.base_accuracy
    colour = "green" if gain > 0 else "red" if gain < 0 else "dim"
    return Text.assemble(
        warning, f"{percent(run.accuracy):>6}", (f"{points(gain) if run.evaluated_epoch else '':>6}", colour)
    )


def health(funnel: Funnel | None, alerts: Sequence[Alert]) -> list[Text]:
    lines = [Text.assemble((f"epoch {funnel.epoch}: ", "dim"), str(funnel))] if funnel else []
    return lines + [
        one_line(f"! {checkpoint_name(alert.epoch)}: {alert.message}", "yellow") for alert in alerts
    ]


def checkpoint_table(checkpoints: Sequence[Checkpoint]) -> list[Block]:
    if not checkpoints:
        return [Paragraph(Text("Nothing has been evaluated yet.", "dim"))]
    also = [name for name in ("dev", "untrained") if vars(checkpoints[0])[f"{name}_accuracy"] is not None]
    header = ("epoch", "accuracy", "change", *also, "completion", "tokens", "KL", "fixed KL")
    rows = [
        (
            str(c.epoch or "base"),
            percent(c.accuracy),
            points(c.accuracy - checkpoints[0].accuracy) if c.epoch else "",
            *(percent(getattr(c, f"{split}_accuracy")) for split in also),
            percent(c.completion_rate),
            short(c.mean_tokens),
            short(c.kl),
            short(c.fixed_kl),
        )
        for c in checkpoints
    ]
    return table(header, rows)


def progress_line(run: Run) -> Text:
    """What the run's own line has no room for: its pace, or the whole of its cause."""
    if run.cause or run.waiting_for:
        return literal(status(run), "red" if run.cause else "")
    if run.state != "running" or not run.total:
        what = {"train": f"{counted(run.epochs, 'epoch')} of", "import": "imported from"}.get(run.kind, "on")
        began = time.strftime("%b %d %H:%M", time.localtime(run.created_at))
        return literal(f"{what} {Path(run.spec).name}, {began}", "dim")
    filled = round(_BAR_WIDTH * (run.done or 0) / run.total)
    bar = Text.assemble(("━" * filled, "cyan"), ("─" * (_BAR_WIDTH - filled), "dim"))
    return Text.assemble(f"{run.phase:<10} ", bar, f" {run.done}/{run.total}  {pace(run)}")
