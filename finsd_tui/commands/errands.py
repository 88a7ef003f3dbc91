"""Commands that put a run's checkpoints to work again."""

from typing import Annotated

import typer

from finsd_tui.commands.items import EpochOption, ItemArgument, ItemSplitOption, ReplicateOption, locate_item
from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    SetOption,
    WaitOption,
    WorkspaceOption,
    open_workspace,
    print_blocks,
    print_json,
    say,
)


def eval(
    name: RunArgument,
    epochs: Annotated[
        list[int] | None, typer.Option("--epoch", help="A checkpoint; by default the base and the last.")
    ] = None,
    replicates: Annotated[
        int, typer.Option(min=1, max=1000, help="How many answers to add to each problem.")
    ] = 1,
    split: Annotated[str, typer.Option(help="Which of the run's problems.")] = "eval",
    data: Annotated[str | None, typer.Option(help="Other problems: a file, or generated:dev.")] = None,
    overrides: SetOption = None,
    wait: WaitOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Add replicates, or other problems, to a run's checkpoints."""
    from engine.jobs.errands import queue_evaluation
    from engine.store.runs import find_run
    from finsd_tui.commands.waiting import require_done, wait_for

    with open_workspace(workspace) as opened:
        errand, split = queue_evaluation(
            opened, find_run(opened, name), epochs or (), replicates, split, data, overrides or ()
        )
        if wait:
            require_done(wait_for(opened, [errand]))
    say(f"{'Done' if wait else f'Queued {errand.name}'}. The answers: finsd items {name} --split {split}")


def probe(
    name: RunArgument,
    item_name: ItemArgument,
    continuations: Annotated[list[str], typer.Argument(help="What might come next.")],
    after: Annotated[str | None, typer.Option(help="The trace's words just before the point.")] = None,
    step: Annotated[int | None, typer.Option(help="The step that the point starts, or is in.")] = None,
    split: ItemSplitOption = None,
    epoch: EpochOption = None,
    replicate: ReplicateOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Give each continuation's probability at a point in a trace, at every checkpoint."""
    from engine.analysis.item import outcomes, pick, probes, read_attempt
    from engine.jobs.errands import point_in, queue_probe
    from finsd_tui.commands.waiting import require_done, wait_for
    from finsd_tui.views.item import probe_blocks

    with open_workspace(workspace) as opened:
        run, item = locate_item(opened, name, item_name, split)
        attempt = read_attempt(opened, pick(outcomes(opened, item.id), epoch, replicate).id)
        errand = queue_probe(opened, run, attempt, point_in(attempt, step, after), continuations)
        require_done(wait_for(opened, [errand], silently=as_json))
        [result] = (each for each in probes(opened, item.id) if each.id == errand.id)
    if as_json:
        print_json(result)
    else:
        print_blocks(probe_blocks(result))
