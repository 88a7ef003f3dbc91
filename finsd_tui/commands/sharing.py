"""Commands that move results in and out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engine.errors import UserError
from finsd_tui.commands.explaining import ComparedArgument, MarginOption
from finsd_tui.commands.shared import (
    JsonOption,
    RunsArgument,
    SetOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    say,
)

if TYPE_CHECKING:
    pass


def import_(
    file: Annotated[Path, typer.Argument(help="A file of problems with an output column.")],
    name: Annotated[str | None, typer.Option(help="The run's name; by default the file's.")] = None,
    overrides: SetOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Grade answers that were made elsewhere, as a run with one checkpoint."""
    from engine.spec.reading import grader_of, load_for_reading, reading_of
    from engine.store.importing import import_answers

    settings = load_for_reading(overrides or ())
    with open_workspace(workspace, create=True) as opened:
        run = import_answers(opened, file, name, reading_of(settings), grader_of(settings))
    say(f"Imported {run.name}: {run.accuracy:.1%} right.")


def export(
    names: RunsArgument,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("export"),
    format: Annotated[Literal["csv", "jsonl"], typer.Option(help="The files' format.")] = "csv",
    tables: Annotated[list[str] | None, typer.Option("--table", help="One table; by default all.")] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write runs' records as tables, a file each."""
    from engine.analysis import export as exporting
    from engine.store.runs import find_runs

    with open_workspace(workspace) as opened:
        runs = find_runs(opened, names)
        paths = [str(path.resolve()) for path in exporting.export(opened, runs, out, format, tables or ())]
    if as_json:
        print_json(paths)
    else:
        say("\n".join(paths))


def report(
    names: ComparedArgument,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("report.html"),
    margin: MarginOption = 2,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write one HTML page with the runs' curves, their comparison and their marked items."""
    from finsd_tui.views.report import report_page

    if out.exists() and not force:
        raise UserError(f"{out} exists already; choose another with --out, or pass --force")
    with open_workspace(workspace) as opened:
        out.write_text(report_page(opened, names, margin / 100), encoding="utf-8")
    if as_json:
        print_json(str(out.resolve()))
    else:
        say(str(out.resolve()))
