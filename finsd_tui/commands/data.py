"""`finsd data`: a look at a file of problems before any run uses it."""

from typing import Annotated

import typer

from finsd_tui.commands.shared import JsonOption, SetOption, WorkspaceOption, print_blocks, print_json


def check(
    source: Annotated[str, typer.Argument(metavar="FILE", help="A file, or hf:NAME:SPLIT.")],
    overrides: SetOption = None,
    shown: Annotated[int, typer.Option("--show", min=0, help="How many problems to print.")] = 3,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show how a file of problems will be read. --set takes the columns settings, and data.decimal."""
    from engine.problems.problem_files import read_with_table
    from engine.problems.sources import is_built_in, load_problems
    from engine.spec.reading import load_for_reading, reading_of

    reading = reading_of(load_for_reading(overrides or ()))
    problems, table = (
        (load_problems(source, reading), None) if is_built_in(source) else read_with_table(source, reading)
    )
    if as_json:
        print_json({"problems": problems})
    else:
        from finsd_tui.views.problems import problem_blocks

        print_blocks(problem_blocks(problems, table, shown))
