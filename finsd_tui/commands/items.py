"""Commands that read a run's items."""

from typing import Annotated, Literal

import typer

from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    WorkspaceOption,
    open_workspace,
    output_width,
    print_json,
    print_lines,
)

Transition = Literal["wrong-to-right", "right-to-wrong", "unstable", "always-wrong", "always-right"]


def items(
    name: RunArgument,
    only: Annotated[Transition | None, typer.Option(help="Keep one class of item.")] = None,
    split: Annotated[Literal["eval", "dev", "train"], typer.Option(help="Which problems.")] = "eval",
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """List a run's problems, right or wrong at each checkpoint."""
    from engine.analysis.matrix import read_matrix
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        matrix = read_matrix(opened, find_run(opened, name).id, split)
    rows = [row for row in matrix.rows if only in (None, row.transition)]
    if as_json:
        print_json(rows)
        return
    from finsd_tui.views.matrix import MatrixLayout, flips_line

    layout = MatrixLayout(matrix, output_width())
    print_lines([layout.header(), *map(layout.line, rows), flips_line(matrix)])
