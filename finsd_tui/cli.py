"""The `finsd` command."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from engine.errors import REPORTED, in_words
from finsd_tui.commands import data, doctor, errands, explaining, items, keeping, reading, running, sharing
from finsd_tui.commands.shared import WorkspaceOption
from finsd_tui.opening import open_app

commands = typer.Typer(pretty_exceptions_enable=False, add_completion=True)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run": (running.demo, running.run, running.stop, running.resume, running.presets, doctor.doctor),
    "Read": (reading.ls, reading.show, reading.logs, items.items, items.item),
    "Explain": (explaining.compare, items.diff, explaining.drift, errands.probe, errands.eval, items.mark),
    "Share": (sharing.import_, sharing.export, sharing.report),
    "Keep in order": (keeping.queue, keeping.rename, keeping.rm),
}
for panel, functions in _PANELS.items():
    for function in functions:
        commands.command(function.__name__.rstrip("_"), rich_help_panel=panel)(function)
data_commands = typer.Typer(help="Look at a file of problems.", no_args_is_help=True)
data_commands.command()(data.check)
commands.add_typer(data_commands, name="data", rich_help_panel="Run")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"finsd {version('finsd')}")
        raise typer.Exit


VersionOption = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]


@commands.callback(invoke_without_command=True)
def root(context: typer.Context, workspace: WorkspaceOption = None, version: VersionOption = False) -> None:
    """Fin-SD self-distillation: train, watch and explain. With no command, opens the app."""
    if workspace:
        os.environ["FINSD_WORKSPACE"] = str(workspace)
    if context.invoked_subcommand is None:
        from engine.store.workspace import workspace_path

        open_app(workspace_path())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        commands()
    except REPORTED as error:
        from finsd_tui.views.text import literal

        sys.exit("\n".join(f"finsd: {line}" for line in literal(in_words(error)).plain.splitlines()))
