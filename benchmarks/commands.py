"""The commands that only read, from the shell's point of view."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.workspaces import add_answered_run
from engine.store.workspace import Workspace

_COMMANDS = (
    "--help",
    "ls",
    "show a",
    "logs a",
    "items a",
    "item a test-1",
    "diff a test-1",
    "compare a b",
    "drift a",
)
_REPEATS = 3


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """Milliseconds, on two runs of `size` items with 6 checkpoints, 2 replicates and 1,500-word traces."""
    with tempfile.TemporaryDirectory() as folder:
        with Workspace(Path(folder)) as workspace, workspace.writing():
            for name in "ab":
                add_answered_run(workspace, name, random.Random(seed), size, 1500, epochs=5)
        environment = os.environ | {"FINSD_WORKSPACE": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def once(command: str) -> float:
            began, words = time.perf_counter(), [sys.executable, "-m", "finsd_tui", *command.split()]
            subprocess.run(words, env=environment, check=True, stdout=subprocess.DEVNULL)
            return 1000 * (time.perf_counter() - began)

        return {
            f"{size} items": {
                command: median(once(command) for _ in range(_REPEATS)) for command in _COMMANDS
            }
        }
