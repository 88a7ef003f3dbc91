"""What the shell offers after Tab."""

from contextlib import suppress
from pathlib import Path

import typer

from engine.errors import UserError


def run_names(context: typer.Context) -> list[str]:
    from engine.store.runs import list_runs
    from engine.store.workspace import Workspace, workspace_path

    chosen = context.params.get("workspace") or context.find_root().params.get("workspace")
    with suppress(UserError), Workspace(workspace_path(chosen and Path(chosen)), create=False) as opened:
        return sorted({name for run in list_runs(opened) for name in (run.name, run.study) if name})
    return []


def specs(incomplete: str) -> list[str]:
    """With none, the shell offers files."""
    from engine.spec.preset_files import preset_paths

    before, plus, _ = incomplete.rpartition("+")
    return [before + plus + name for name in preset_paths("methods")] if plus else list(preset_paths())


def setting_keys() -> list[str]:
    from engine.spec.fields import FIELDS

    return [f"{key}=" for key in FIELDS]
