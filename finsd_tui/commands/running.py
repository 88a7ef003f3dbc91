"""Commands that start and end runs."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from engine.errors import UserError
from finsd_tui.commands.completing import run_names, specs
from finsd_tui.commands.shared import (
    JsonOption,
    RunsArgument,
    SetOption,
    WaitOption,
    WorkspaceOption,
    open_workspace,
    print_blocks,
    print_json,
    say,
)
from finsd_tui.opening import has_terminal, open_app

if TYPE_CHECKING:
    from engine.spec.study import Study
    from engine.store.workspace import Workspace


def demo(workspace: WorkspaceOption = None) -> None:
    """Train the practice student with its own hint, the placebo and no hint, and watch."""
    from engine.jobs.studies import launch_study
    from engine.spec.study import load_study
    from engine.store.editing import free_name

    study = load_study("demo")
    assert study
    with open_workspace(workspace, create=True) as opened:
        name = free_name(opened, "demo")
        launch_study(opened, "demo", name, study)
        if has_terminal():
            open_app(opened.root)
        else:
            _wait(opened, name)


def run(
    spec: Annotated[
        str,
        typer.Argument(
            help="A TOML file of a run or a study, or presets: practice+opsd.", autocompletion=specs
        ),
    ],
    name: Annotated[
        str | None, typer.Option(help="The run's or the study's name; by default the spec's.")
    ] = None,
    overrides: SetOption = None,
    wait: WaitOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check it and list its runs, and start none.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Queue a run, or those of a study that are missing. They go on when this terminal closes."""
    from engine.jobs.launch import default_name, launch
    from engine.spec.data import load_data
    from engine.spec.loading import load
    from engine.spec.study import load_study
    from engine.store.editing import check_name, free_name

    if study := load_study(spec, overrides or ()):
        with open_workspace(workspace, create=not dry_run) as opened:
            name = default_name(spec) if name is None else name
            _run_study(opened, spec, name, study, dry_run)
            if not dry_run:
                _say_overlaps(opened, name)
            if wait and not dry_run:
                _wait(opened, name)
        return
    settings = load(spec, overrides or ())
    if dry_run:
        with open_workspace(workspace) as opened:
            check_name(opened, free_name(opened, default_name(spec)) if name is None else name)
        data = load_data(settings)
        sizes = ", ".join(f"{len(problems)} {split}" for split, problems in data.splits.items())
        say(f"Would queue one run of {settings.model.name}, with {sizes} problems.")
        if data.overlap:
            say(f"{data.overlap}.")
        return
    with open_workspace(workspace, create=True) as opened:
        name = launch(opened, spec, settings, name).name
        _say_overlaps(opened, name)
        _follow(opened, name, wait)


def _say_overlaps(workspace: "Workspace", name: str) -> None:
    from engine.analysis.report_card import alerts
    from engine.store.runs import find_runs

    raised = (alert for run in find_runs(workspace, [name]) for alert in alerts(workspace, run))
    for message in sorted({alert.message for alert in raised if alert.kind == "overlap"}):
        say(f"{message}.")


def _run_study(workspace: "Workspace", spec: str, name: str, study: "Study", dry_run: bool) -> None:
    from engine.jobs.studies import launch_study, plan_study
    from finsd_tui.views.blocks import table

    places = plan_study(workspace, name, study) if dry_run else launch_study(workspace, spec, name, study)
    missing = sum(not place.existing for place in places)
    if dry_run:
        rows = [
            (p.existing.name, p.existing.state)
            if p.existing
            else (f"{name}-{p.planned.suffix}", "to be added")
            for p in places
        ]
        print_blocks(table(("run", "state"), rows, left=2))
    say(f"{'Would queue' if dry_run else 'Queued'} {missing} of the {len(places)} runs of {name}.")
    if ended := sum(p.existing.state in ("stopped", "failed", "lost") for p in places if p.existing):
        say(f"{ended} ended early; `finsd resume {name}` goes on with them.")


def resume(
    name: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's name, or a study's.", autocompletion=run_names)
    ],
    add_epochs: Annotated[int, typer.Option(min=0, help="Train for this many epochs more than planned.")] = 0,
    overrides: SetOption = None,
    wait: WaitOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Go on from the last checkpoint, or add epochs."""
    from engine.jobs import launch
    from engine.store.runs import find_runs

    with open_workspace(workspace) as opened:
        launch.resume(opened, find_runs(opened, [name]), add_epochs, overrides or ())
        _follow(opened, name, wait)


def presets(as_json: JsonOption = False) -> None:
    """List the presets. A model's and a method's join with +, as in practice+opsd."""
    from engine.spec.preset_files import KINDS, preset_paths, preset_summary
    from finsd_tui.views.blocks import Heading, labelled

    if as_json:
        print_json(
            [
                {"name": n, "kind": kind, "summary": preset_summary(n)}
                for kind in KINDS
                for n in preset_paths(kind)
            ]
        )
        return
    for kind in KINDS:
        print_blocks(
            [Heading(kind), *(labelled(name, preset_summary(name), 16) for name in preset_paths(kind))]
        )


def stop(names: RunsArgument, workspace: WorkspaceOption = None) -> None:
    """Stop runs. What they have stored is kept, and they can be resumed."""
    from engine.jobs.stopping import request_stop
    from engine.store.runs import find_runs, run_by_id

    with open_workspace(workspace) as opened:
        runs = find_runs(opened, names)
        for each in runs:
            request_stop(opened, each)
        for each in runs:
            while (now := run_by_id(opened, each.id)).stop_requested:
                time.sleep(0.05)
            say(f"{now.name} is {now.state}.")


def _follow(workspace: "Workspace", name: str, wait: bool) -> None:
    if wait:
        _wait(workspace, name)
    else:
        say(f"Queued {name}. Watch it with `finsd`, or `finsd ls`.")


def _wait(workspace: "Workspace", name: str) -> None:
    from engine.store.runs import find_runs
    from finsd_tui.commands.waiting import require_done, wait_for
    from finsd_tui.views.comparison import comparison_blocks
    from finsd_tui.views.run_summary import run_summary

    ended = wait_for(workspace, find_runs(workspace, [name]))
    if len(ended) == 1 and ended[0].accuracy is not None:
        print_blocks(run_summary(workspace, ended[0]))
    require_done(ended)
    if len(ended) > 1:
        # Arms may have no held-out problem in common. The runs are done all the same.
        with suppress(UserError):
            print_blocks(comparison_blocks(workspace, [name]))
