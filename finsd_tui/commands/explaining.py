"""Commands that set runs beside each other, and beside their own past."""

from typing import TYPE_CHECKING, Annotated

import typer

from finsd_tui.commands.completing import run_names
from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    WorkspaceOption,
    open_workspace,
    print_blocks,
    print_json,
)

if TYPE_CHECKING:
    pass

ComparedArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="RUN...", help="Runs, at their last checkpoint, or as RUN@EPOCH.", autocompletion=run_names
    ),
]
MarginOption = Annotated[float, typer.Option(min=0, max=100, help="Points within which arms are equivalent.")]


def compare(
    names: ComparedArgument,
    base: Annotated[bool, typer.Option("--base", help="Measure against the first run's base model.")] = False,
    margin: MarginOption = 2,
    split: Annotated[str, typer.Option(help="Which problems.")] = "eval",
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Compare runs with the first, problem by problem. One run or study is compared with its base."""
    from engine.analysis.comparison import compare_runs

    with open_workspace(workspace) as opened:
        if as_json:
            print_json(compare_runs(opened, names, base, margin / 100, split))
        else:
            from finsd_tui.views.comparison import comparison_blocks

            print_blocks(comparison_blocks(opened, names, base, margin / 100, split))


def drift(
    name: RunArgument,
    hedges: Annotated[str | None, typer.Option(help="Words, with commas, in place of drift.hedges.")] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show how a run's traces change in manner, and which errors get fixed."""
    from engine.analysis.drift import read_drift
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        found = read_drift(opened, find_run(opened, name).subject_id, hedges)
    if as_json:
        print_json(found)
    else:
        from finsd_tui.views.drift import drift_blocks

        print_blocks(drift_blocks(found))
