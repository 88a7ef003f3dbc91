"""Commands that set runs beside each other, and move results in and out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engine.errors import UserError
from finsd_tui.commands.completing import run_names
from finsd_tui.commands.shared import (
    JsonOption,
    RunArgument,
    RunsArgument,
    SetOption,
    WorkspaceOption,
    open_workspace,
    print_blocks,
    print_json,
    say,
)

if TYPE_CHECKING:
    from engine.store.workspace import Workspace
    from finsd_tui.views.blocks import Block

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
            print_blocks(comparison_blocks(opened, names, base, margin / 100, split))


def comparison_blocks(
    workspace: "Workspace", names: list[str], base: bool = False, margin: float = 0.02, split: str = "eval"
) -> list["Block"]:
    from engine.analysis.comparison import compare_runs
    from engine.store.items import splits_of
    from engine.store.runs import find_runs
    from finsd_tui.views.blocks import Heading, Paragraph, table
    from finsd_tui.views.comparison import HEADER, cells, in_words

    compared = compare_runs(workspace, names, base, margin, split)
    blocks: list[Block] = table(HEADER, map(cells, compared.rows))
    if compared.arms:
        blocks += [Heading("Seeds together"), *table(HEADER, map(cells, compared.arms))]
    runs = find_runs(workspace, (name.partition("@")[0] for name in names))
    if split == "eval" and all("untrained" in splits_of(workspace, run.id) for run in runs):
        apart = compare_runs(workspace, names, base, margin, "untrained")
        rows = map(cells, apart.arms or apart.rows)
        blocks += [Heading("Families left out of training"), *table(HEADER, rows)]
    reference, *others = compared.arms or compared.rows
    findings = (line for row in others for line in in_words(row, reference, compared.margin))
    return [*blocks, Paragraph(), *map(Paragraph, findings)]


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


def import_(
    file: Annotated[Path, typer.Argument(help="A file of problems with an output column.")],
    name: Annotated[str | None, typer.Option(help="The run's name; by default the file's.")] = None,
    overrides: SetOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Grade answers that were made elsewhere, as a run with one checkpoint."""
    from engine.spec.data import grader_of, reading_of
    from engine.spec.loading import load_for_reading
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
