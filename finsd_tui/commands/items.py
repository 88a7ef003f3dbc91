"""Commands about a run's items."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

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
    from engine.store.items import Item
    from engine.store.runs import Run
    from engine.store.workspace import Workspace

Transition = Literal["wrong-to-right", "right-to-wrong", "unstable", "always-wrong", "always-right"]
ItemArgument = Annotated[str, typer.Argument(metavar="ITEM", help="A problem's id.")]
ItemSplitOption = Annotated[str | None, typer.Option("--split", help="Its split, if several have that id.")]
EpochOption = Annotated[int | None, typer.Option(help="The checkpoint that made the attempt; 0 is the base.")]
ReplicateOption = Annotated[int | None, typer.Option(help="Which of its attempts, from 0.")]
BeforeOption = Annotated[
    int | None, typer.Option("--from", help="The earlier checkpoint; by default the first.")
]
AfterOption = Annotated[int | None, typer.Option("--to", help="The later checkpoint; by default the last.")]


def items(
    name: RunArgument,
    only: Annotated[Transition | None, typer.Option(help="Keep one class of item.")] = None,
    split: Annotated[str, typer.Option(help="eval, train, dev, or problems added by `finsd eval`.")] = "eval",
    before: BeforeOption = None,
    after: AfterOption = None,
    error_type: Annotated[
        Literal["conceptual", "arithmetic", "unlocated"] | None,
        typer.Option(help="Keep one type of training error."),
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Keep items with an unfinished answer.")
    ] = False,
    marked: Annotated[bool, typer.Option("--marked", help="Keep marked items.")] = False,
    search: Annotated[str, typer.Option(help="Words in a question, trace, hint or note.")] = "",
    sort: Annotated[
        Literal["file", "change", "hardest", "longest"], typer.Option(help="The order.")
    ] = "file",
    counts: Annotated[
        bool, typer.Option("--counts", help="Give only the flips, and those of chance.")
    ] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """List a run's problems, right or wrong at each checkpoint."""
    from engine.analysis.matrix import read_matrix
    from engine.analysis.selection import Selection, select
    from engine.store.items import require_split
    from engine.store.runs import find_run

    if error_type and split != "train":
        raise UserError("only training problems are diagnosed, so --error-type needs --split train")
    with open_workspace(workspace) as opened:
        run_id = find_run(opened, name).subject_id
        matrix = read_matrix(opened, run_id, require_split(opened, run_id, split), before, after)
        rows = select(
            opened, run_id, matrix.rows, Selection(only, error_type, unfinished, marked, search, sort)
        )
    if as_json:
        print_json({key: value for key, value in vars(matrix).items() if key != "rows"} if counts else rows)
        return
    from finsd_tui.views.matrix import MatrixLayout, flips_line

    layout = MatrixLayout(matrix, output_width())
    print_lines([*(() if counts else (layout.header(), *map(layout.line, rows))), flips_line(matrix)])


def item(
    name: RunArgument,
    item_name: ItemArgument,
    split: ItemSplitOption = None,
    epoch: EpochOption = None,
    replicate: ReplicateOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show one attempt at a problem, with its diagnosis and window. JSON has all that are asked for."""
    from engine.analysis.item import outcomes, pick, probes, read_attempt
    from engine.store.marks import read_mark

    with open_workspace(workspace) as opened:
        _, found = locate_item(opened, name, item_name, split)
        made, mark, probed = outcomes(opened, found.id), read_mark(opened, found.id), probes(opened, found.id)
        chosen = pick(made, epoch, replicate)
        if as_json:
            asked = [o for o in made if epoch in (None, o.checkpoint) and replicate in (None, o.replicate)]
            attempts = [read_attempt(opened, outcome.id) for outcome in asked]
            about = {field: getattr(found.problem, field) for field in found.problem.__dataclass_fields__}
            print_json(about | vars(mark) | {"split": found.split, "probes": probed, "attempts": attempts})
            return
        from finsd_tui.views.blocks import Paragraph
        from finsd_tui.views.item import attempt_strip, item_blocks

        blocks = item_blocks(found.problem, mark, probed, read_attempt(opened, chosen.id))
    print_blocks([Paragraph(attempt_strip(made, chosen.id)), *blocks])


def diff(
    name: RunArgument,
    item_name: ItemArgument,
    other: Annotated[str | None, typer.Argument(help="Another run for the right side.")] = None,
    split: ItemSplitOption = None,
    before: Annotated[int | None, typer.Option("--from", help="The left side's checkpoint.")] = None,
    after: Annotated[int | None, typer.Option("--to", help="The right side's checkpoint.")] = None,
    replicates: Annotated[tuple[int, int] | None, typer.Option(help="The two sides' replicates.")] = None,
    unfold: Annotated[bool, typer.Option("--unfold", help="Show the steps that are the same too.")] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show two attempts side by side: a run's first and last, or two runs' last."""
    from engine.analysis import diff as diffing
    from engine.analysis.item import outcomes, read_attempt, same_problem
    from engine.store.runs import find_run

    with open_workspace(workspace) as opened:
        run, found = locate_item(opened, name, item_name, split)
        right_item: int | None = found.id
        if other:
            item_in = {run_id: item_id for run_id, _, item_id in same_problem(opened, found.problem.key)}
            right_item = item_in.get(find_run(opened, other).id)
        sides = [outcomes(opened, found.id), outcomes(opened, right_item or 0)]
        if not all(sides):
            raise UserError(f"{other if sides[0] else name} has no answer to that problem")
        ends = (
            sides[0][-1 if other else 0].checkpoint if before is None else before,
            sides[1][-1].checkpoint if after is None else after,
        )
        candidates = (
            [o for o in side if o.checkpoint == end and replicate in (None, o.replicate)]
            for side, end, replicate in zip(sides, ends, replicates or (None, None), strict=True)
        )
        left, right = (read_attempt(opened, outcome.id) for outcome in diffing.telling_pair(*candidates))
    difference = diffing.diff(left, right)
    if as_json:
        print_json(vars(difference) | {"left": left, "right": right})
        return
    from finsd_tui.views.blocks import Paragraph, SideBySide
    from finsd_tui.views.diff import diff_blocks, diff_title

    title = SideBySide(Paragraph(diff_title(run.name, left)), Paragraph(diff_title(other or run.name, right)))
    print_blocks([title, *diff_blocks(difference, not unfold, brackets=not sys.stdout.isatty())[0]])


def mark(
    name: RunArgument,
    item_name: ItemArgument,
    split: ItemSplitOption = None,
    note: Annotated[str | None, typer.Option(help="Keep this note on it.")] = None,
    k: Annotated[
        Literal["right", "wrong", "unsure"] | None, typer.Option(help="Judge its located step.")
    ] = None,
    epoch: EpochOption = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take the mark off. A note stays.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Mark an item for the report, keep a note on it, or judge its diagnosis."""
    from engine.analysis.item import outcomes, pick
    from engine.store.marks import set_mark, set_step_verdict

    with open_workspace(workspace) as opened, opened.writing():
        # Only training items are diagnosed, and a held-out one may have the same id.
        _, found = locate_item(opened, name, item_name, split or ("train" if k else None))
        if k:
            set_step_verdict(
                opened, pick(outcomes(opened, found.id), epoch, 0).id, {"right": True, "wrong": False}.get(k)
            )
        if note is not None:
            set_mark(opened, found.id, note=note)
        if clear or not k:
            set_mark(opened, found.id, marked=not clear)
    say(f"Recorded for {item_name}, of {found.split}.")


def locate_item(
    workspace: "Workspace", run_name: str, item_name: str, split: str | None
) -> tuple["Run", "Item"]:
    from engine.analysis.item import find_item
    from engine.store.runs import find_run

    run = find_run(workspace, run_name)
    return run, find_item(workspace, run.id, item_name, split)
