"""Commands that start and end runs."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from finsd_tui.commands.shared import (
    RunArgument,
    SetOption,
    WaitOption,
    WorkspaceOption,
    open_workspace,
    print_blocks,
    say,
)
from finsd_tui.opening import has_terminal, open_app

if TYPE_CHECKING:
    from engine.store.runs import Run
    from engine.store.workspace import Workspace

RunsArgument = Annotated[list[str], typer.Argument(metavar="RUN...", help="Names of runs.")]


def demo(workspace: WorkspaceOption = None) -> None:
    """Train the practice student, and watch it."""
    from engine.jobs.launch import launch
    from engine.spec.loading import load
    from engine.store.editing import free_name

    with open_workspace(workspace, create=True) as opened:
        started = launch(opened, "practice", load("practice"), free_name(opened, "demo"))
        if has_terminal():
            open_app(opened.root)
        else:
            _follow(opened, started, wait=True)


def run(
    spec: Annotated[str, typer.Argument(help="A preset's name, or a TOML file.")],
    name: Annotated[str | None, typer.Option(help="The run's name; by default the spec's.")] = None,
    overrides: SetOption = None,
    wait: WaitOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Queue a run. It goes on when this terminal closes."""
    from engine.jobs.launch import launch
    from engine.spec.loading import load

    settings = load(spec, overrides or ())
    with open_workspace(workspace, create=True) as opened:
        _follow(opened, launch(opened, spec, settings, name), wait)


def resume(
    name: RunArgument,
    add_epochs: Annotated[int, typer.Option(min=0, help="Train for this many epochs more than planned.")] = 0,
    overrides: SetOption = None,
    wait: WaitOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Go on with a run from its last checkpoint, or add epochs to it."""
    from engine.jobs import launch
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        _follow(opened, launch.resume(opened, find_run(opened, name), add_epochs, overrides or ()), wait)


def stop(names: RunsArgument, workspace: WorkspaceOption = None) -> None:
    """Stop runs. What they have stored is kept, and they can be resumed."""
    from engine.jobs.stopping import request_stop
    from engine.store.runs import find_run, run_by_id

    with open_workspace(workspace) as opened:
        runs = [find_run(opened, name) for name in names]
        for each in runs:
            request_stop(opened, each)
        for each in runs:
            while (now := run_by_id(opened, each.id)).stop_requested:
                time.sleep(0.05)
            say(f"{now.name} is {now.state}.")


def _follow(workspace: "Workspace", run: "Run", wait: bool) -> None:
    if not wait:
        say(f"Queued {run.name}. Watch it with `finsd`, or `finsd logs {run.name} --follow`.")
        return
    from finsd_tui.commands.reading import run_summary
    from finsd_tui.commands.waiting import require_done, wait_for

    [ended] = wait_for(workspace, [run])
    if ended.accuracy is not None:
        print_blocks(run_summary(workspace, ended))
    require_done([ended])
