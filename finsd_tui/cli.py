"""The `finsd` command."""

import os
import sqlite3
import sys
from collections.abc import Callable

import typer

from engine.errors import UserError
from finsd_tui.commands import items, keeping, reading, running
from finsd_tui.commands.shared import WorkspaceOption

commands = typer.Typer(pretty_exceptions_enable=False, add_completion=False)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run": (running.demo, running.run, running.stop, running.resume),
    "Read": (reading.ls, reading.show, reading.logs, items.items),
    "Keep in order": (keeping.queue, keeping.rename, keeping.rm),
}
for panel, functions in _PANELS.items():
    for function in functions:
        commands.command(rich_help_panel=panel)(function)


@commands.callback(invoke_without_command=True)
def open_app(context: typer.Context, workspace: WorkspaceOption = None) -> None:
    """Fin-SD self-distillation: train, watch and explain. With no command, opens the app."""
    if workspace:
        os.environ["FINSD_WORKSPACE"] = str(workspace)
    if context.invoked_subcommand is None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UserError("the app needs a terminal; `finsd --help` lists the commands")
        from engine.store.workspace import workspace_path
        from finsd_tui.app import FinsdApp

        FinsdApp(workspace_path()).run()


def main() -> None:
    try:
        commands()
    except (UserError, OSError, sqlite3.DatabaseError) as error:
        from finsd_tui.views.text import literal

        sys.exit("\n".join(f"finsd: {line}" for line in literal(str(error)).plain.splitlines()))
