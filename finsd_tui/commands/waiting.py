"""`--wait`: follows runs to their end, with bars on a terminal and plain lines in a pipe."""

import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence

import typer
from rich.progress import BarColumn, Progress, TextColumn

from engine.errors import UserError
from engine.store.runs import Run, run_by_id
from engine.store.workspace import Workspace
from finsd_tui.commands.shared import say
from finsd_tui.views.numbers import percent
from finsd_tui.views.run import pace, status
from finsd_tui.views.text import one_line

_POLL_SECONDS = 0.2
_PLAIN_LINE_EVERY_SECONDS = 30


def wait_for(workspace: Workspace, runs: Sequence[Run], silently: bool = False) -> list[Run]:
    """Returns the runs as they ended."""
    try:
        (_silence if silently else _bars if sys.stdout.isatty() else _lines)(_watch(workspace, runs))
    except KeyboardInterrupt:
        say(f"Nothing was stopped. To stop: finsd stop {' '.join(run.name for run in runs)}")
        raise typer.Exit(130) from None
    return [run_by_id(workspace, run.id) for run in runs]


def require_done(runs: Sequence[Run]) -> None:
    if unfinished := [f"{run.name} {status(run)}" for run in runs if run.state != "done"]:
        raise UserError("\n".join(unfinished))


def _watch(workspace: Workspace, runs: Sequence[Run]) -> Iterator[list[Run]]:
    while True:
        now = [run_by_id(workspace, run.id) for run in runs]
        yield now
        if not any(run.active for run in now):
            return
        time.sleep(_POLL_SECONDS)


def _figures(run: Run) -> str:
    accuracy = "" if run.accuracy is None else f"accuracy {percent(run.accuracy)}"
    return f"{accuracy}  {pace(run)}".strip()


def _silence(moments: Iterator[list[Run]]) -> None:
    deque(moments, maxlen=0)


def _bars(moments: Iterator[list[Run]]) -> None:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TextColumn("{task.fields[figures]}"),
    )
    with Progress(*columns, auto_refresh=False, transient=True) as bars:
        tasks = {}
        for runs in moments:
            for run in runs:
                if run.id not in tasks:
                    tasks[run.id] = bars.add_task("", figures="")
                description = one_line(f"{run.name}: {status(run)}").plain
                done, total = (1, 1) if run.state == "done" else (run.done or 0, run.total or 1)
                bars.update(
                    tasks[run.id], description=description, completed=done, total=total, figures=_figures(run)
                )
            bars.refresh()


def _lines(moments: Iterator[list[Run]]) -> None:
    said: dict[int, object] = {}
    began = time.monotonic()
    for runs in moments:
        for run in runs:
            beat = run.state == "running" and (time.monotonic() - began) // _PLAIN_LINE_EVERY_SECONDS
            stage = (run.state, run.waiting_for, run.epoch, run.phase, beat)
            if said.get(run.id) != stage:
                said[run.id] = stage
                say(f"{run.name}: {status(run)}  {_figures(run)}")
