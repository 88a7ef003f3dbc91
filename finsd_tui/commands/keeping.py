"""Commands that keep a workspace in order."""

import sys
from typing import Annotated

import typer

from engine.errors import UserError
from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    RunsArgument,
    WorkspaceOption,
    open_workspace,
    print_json,
    say,
)


def rename(name: RunArgument, new_name: str, workspace: WorkspaceOption = None) -> None:
    """Give a run another name. Paths to its adapters stay as they are."""
    from engine.store.editing import rename_run
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        rename_run(opened, find_run(opened, name), new_name)
    say(f"Renamed {name} to {new_name}.")


def rm(
    names: RunsArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Delete runs, with their adapters. What other runs share with them is kept."""
    from engine.store.editing import check_ended, delete_run
    from engine.store.runs import find_runs

    with open_workspace(workspace) as opened:
        runs = find_runs(opened, names)
        for run in runs:
            check_ended(run)
        if not yes and not typer.confirm(
            f"Delete {', '.join(run.name for run in runs)}, with records and adapters?", err=True
        ):
            raise UserError(
                "nothing was deleted" + "; --yes deletes without asking" * (not sys.stdin.isatty())
            )
        for run in runs:
            delete_run(opened, run)
            say(f"Deleted {run.name}.")


def queue(
    max_gpus: Annotated[
        int | None, typer.Option(min=0, help="Most cards in use at once; 0 for no cap.")
    ] = None,
    cpu_slots: Annotated[
        int | None, typer.Option(min=0, help="CPU jobs at once; 0 for one per four cores.")
    ] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show the cards and what waits for them, or set this workspace's limits."""
    from engine.jobs.gpus import visible_cards
    from engine.jobs.queue import limits, set_limit
    from engine.store.runs import list_runs
    from finsd_tui.views.gpus import card_summary
    from finsd_tui.views.run import status

    changes = {
        name: value for name, value in (("max_gpus", max_gpus), ("cpu_slots", cpu_slots)) if value is not None
    }
    with open_workspace(workspace, create=bool(changes)) as opened:
        for name, value in changes.items():
            set_limit(opened, name, value)
        now, cards = limits(opened), visible_cards()
        runs = sorted((run for run in list_runs(opened) if run.active), key=lambda run: run.job_id or 0)
    if as_json:
        print_json({"limits": now, "cards": cards, "runs": runs})
        return
    say(f"GPU cap: {now.max_gpus or 'none'}   CPU slots: {now.cpu_slots}")
    for line in [card_summary(card).plain for card in cards] + [f"{run.name}: {status(run)}" for run in runs]:
        say(line)
