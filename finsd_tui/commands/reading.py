"""Commands that read runs."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from engine.errors import UserError
from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    WorkspaceOption,
    open_workspace,
    output_width,
    print_blocks,
    print_json,
    print_lines,
    say,
)

if TYPE_CHECKING:
    pass


def ls(as_json: JsonOption = False, workspace: WorkspaceOption = None) -> None:
    """List the runs, newest first."""
    from engine.store.runs import list_runs

    with open_workspace(workspace) as opened:
        runs = list_runs(opened)
    if as_json:
        print_json(runs)
    elif not runs:
        say(f"No runs in {opened.root} yet. Try `finsd demo`.")
    else:
        from finsd_tui.views.run import run_line

        # A name is never cut here: it is what the next command needs.
        names = max(len(run.name) for run in runs)
        width = max(min(output_width(), 120), names + 50)
        print_lines(run_line(run, names, width) for run in runs)


def show(name: RunArgument, as_json: JsonOption = False, workspace: WorkspaceOption = None) -> None:
    """Show a run's state and its checkpoints."""
    from engine.analysis.report_card import report_card
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        run = find_run(opened, name)
        if as_json:
            print_json(report_card(opened, run))
        else:
            from finsd_tui.views.run_summary import run_summary

            print_blocks(run_summary(opened, run))


def logs(
    name: RunArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing until the run ends.")
    ] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Print a run's log."""
    from engine.store.run_log import LogReader
    from engine.store.runs import find_run, log_path, run_by_id
    from finsd_tui.views.text import literal

    if follow and as_json:
        raise UserError("--json prints one value, so it cannot --follow")
    with open_workspace(workspace) as opened:
        run = find_run(opened, name)
        reader = LogReader(log_path(opened, run))
        if as_json:
            print_json(reader.new_lines())
            return
        while follow and run_by_id(opened, run.id).active:
            print_lines(map(literal, reader.new_lines()))
            time.sleep(0.2)
        print_lines(map(literal, reader.new_lines()))
