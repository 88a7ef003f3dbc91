"""The options and the printing that commands have in common."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finsd_tui.commands.completing import run_names, setting_keys

if TYPE_CHECKING:
    from rich.text import Text

    from engine.store.workspace import Workspace
    from finsd_tui.views.blocks import Block

WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", "-w", help="The folder of runs, in place of $FINSD_WORKSPACE or ./runs."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
WaitOption = Annotated[
    bool, typer.Option("--wait", help="Show progress to the end; exit 1 unless it is done.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.", autocompletion=setting_keys),
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's name.", autocompletion=run_names)]
RunsArgument = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="Names of runs or studies.", autocompletion=run_names)
]

_PIPED_WIDTH = 120


def open_workspace(chosen: Path | None, create: bool = False) -> "Workspace":
    from engine.store.workspace import Workspace, workspace_path

    return Workspace(workspace_path(chosen), create)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=_fields, allow_nan=False))


def _fields(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def output_width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH


def print_lines(lines: Iterable["Text"]) -> None:
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        if shown := list(lines):
            Console().print(Text("\n").join(shown), soft_wrap=True)
    else:
        sys.stdout.writelines(f"{line.plain.rstrip()}\n" for line in lines)
        sys.stdout.flush()


def print_blocks(blocks: Iterable["Block"]) -> None:
    width = output_width()
    print_lines(line for block in blocks for line in block.lines(width))


def say(message: str) -> None:
    from finsd_tui.views.text import literal

    print_lines([literal(message)])
